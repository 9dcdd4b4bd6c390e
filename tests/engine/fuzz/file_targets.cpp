#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

#include "fuzz/targets.h"
#include "io/idx_file.h"
#include "io/libsvm_file.h"
#include "io/params_file.h"
#include "io/recordio.h"
#include "io/safetensors_file.h"

namespace mx::fuzz {
namespace {

bool are_alike(const NDArray& a, const NDArray& b) {
  return a.type() == b.type() &&
         (a.size() == 0 || std::memcmp(a.device().host_pointer(a.address()),
                                       b.device().host_pointer(b.address()), a.bytes()) == 0);
}

void require_alike(const NamedArrays& again, const NamedArrays& loaded) {
  require(
      again.names == loaded.names && again.arrays.size() == loaded.arrays.size() &&
          std::equal(again.arrays.begin(), again.arrays.end(), loaded.arrays.begin(), are_alike),
      "what was loaded survives saving");
}

NamedArrays every_type() {
  NamedArrays contents{{}, dtype_names()};
  for (size_t code = 0; code < contents.names.size(); ++code) {
    contents.arrays.push_back(NDArray::zeros({2, 1, 3}, {}, static_cast<DType>(code)));
  }
  return contents;
}

bool run_params(std::string_view bytes) {
  NamedArrays loaded;
  if (!accepts_file(bytes, [&](const std::string& path) { loaded = load_arrays(path); })) {
    return false;
  }
  written_by([&](const std::string& path) {
    save_arrays(path, loaded);
    require_alike(load_arrays(path), loaded);
  });
  return true;
}

std::vector<std::string> params_seeds() {
  const int64_t two = 2;
  std::vector<std::string> seeds;
  for (const std::string& header : {packed(1, 2), packed(0xF993FAC8, 1, two),
                                    packed(0xF993FAC9, 0, 1, two), packed(0xF993FACA, 0, 1, two)}) {
    seeds.push_back(packed(uint64_t{0x112}, uint64_t{0}, uint64_t{1}) + header +
                    packed(2, 3, 0, 1.5f, -2.0f, uint64_t{0}));
  }
  seeds.push_back(written_by([&](const std::string& path) { save_arrays(path, every_type()); }));
  return seeds;
}

/// In place of the JSON that R parses, the header has a line for each entry: its name, type, first
/// and last offset, and extents.
std::vector<TensorEntry> parse_entries(const std::string& header) {
  std::vector<TensorEntry> entries;
  for (const std::string& line : split(header, '\n')) {
    std::istringstream words(line);
    TensorEntry entry;
    if (!(words >> entry.name >> entry.dtype >> entry.begin >> entry.end)) continue;
    for (int64_t extent = 0; words >> extent;) entry.shape.push_back(extent);
    entries.push_back(entry);
  }
  return entries;
}

void save_with_lines(const std::string& path, const NamedArrays& contents) {
  std::ostringstream header;
  for (const TensorEntry& entry : safetensors_entries(contents)) {
    header << entry.name << ' ' << entry.dtype << ' ' << entry.begin << ' ' << entry.end;
    for (const int64_t extent : entry.shape) header << ' ' << extent;
    header << '\n';
  }
  save_safetensors(path, header.str(), contents);
}

NamedArrays load_with_lines(const std::string& path) {
  return load_safetensors(path, parse_entries(read_safetensors_header(path)));
}

bool run_safetensors(std::string_view bytes) {
  NamedArrays loaded;
  if (!accepts_file(bytes, [&](const std::string& path) { loaded = load_with_lines(path); })) {
    return false;
  }
  written_by([&](const std::string& path) {
    save_with_lines(path, loaded);
    require_alike(load_with_lines(path), loaded);
  });
  return true;
}

std::vector<std::string> safetensors_seeds() {
  const std::string header = "b U8 4 6 2\nscalar F32 0 4\nempty I64 6 6 3 0\n";
  return {packed(uint64_t{header.size()}) + header + "abcdef",
          written_by([](const std::string& path) { save_with_lines(path, every_type()); })};
}

bool run_idx(std::string_view bytes) {
  return accepts_file(bytes, [](const std::string& path) {
    const ByteArray array = read_idx_file(path);
    require(!array.values.empty() &&
                static_cast<int64_t>(array.values.size()) == element_count(array.shape),
            "the values fill the shape");
  });
}

std::vector<std::string> idx_seeds() {
  const std::string plain("\0\0\10\2\0\0\0\2\0\0\0\3abcdef", 18);
  std::vector<std::string> seeds = {plain};
  // At level 0 the header lies in the open, where mutations reach it.
  for (const char* mode : {"wb0", "wb9"}) {
    seeds.push_back(written_by([&](const std::string& path) {
      gzFile zipped = gzopen(path.c_str(), mode);
      gzwrite(zipped, plain.data(), static_cast<unsigned>(plain.size()));
      gzclose(zipped);
    }));
  }
  return seeds;
}

std::vector<std::string> read_records(const std::string& path) {
  const RecordReader reader(path);
  std::vector<std::string> records;
  for (uint64_t offset = 0; offset < reader.size();) {
    const uint64_t next = reader.read(offset, records.emplace_back());
    require(next > offset && next == reader.skip(offset), "reading and skipping move on alike");
    offset = next;
  }
  return records;
}

void write_records(const std::string& path, const std::vector<std::string>& records) {
  RecordWriter writer(path);
  for (const std::string& record : records) writer.write(record);
  writer.commit();
}

void check_image_record(const std::string& record) {
  ImageRecord parsed;
  if (!accepts([&] { parsed = parse_image_record(record); })) return;
  const std::string formatted = format_image_record(parsed);
  require(formatted.size() == record.size() && parse_image_record(formatted).image == parsed.image,
          "an image's record survives formatting");
}

bool run_recordio(std::string_view bytes) {
  // An index file may give any offset.
  accepts_file(bytes, [&](const std::string& path) {
    std::string record;
    RecordReader(path).read(bytes.empty() ? 1 : static_cast<uint8_t>(bytes.back()), record);
  });
  std::vector<std::string> records;
  if (!accepts_file(bytes, [&](const std::string& path) { records = read_records(path); })) {
    return false;
  }
  for (const std::string& record : records) check_image_record(record);
  written_by([&](const std::string& path) {
    write_records(path, records);
    require(read_records(path) == records, "records survive saving");
  });
  return true;
}

std::vector<std::string> recordio_seeds() {
  const std::string marker = packed(0xCED7230A);
  const std::vector<std::vector<std::string>> files = {
      {"", "a", "abcde"},
      {marker + "abcd" + marker + marker + "e"},
      {format_image_record({7, {1}, false, "image"}), format_image_record({8, {1, 2}, true, "x"})}};
  std::vector<std::string> seeds;
  seeds.reserve(files.size());
  for (const std::vector<std::string>& records : files) {
    seeds.push_back(written_by([&](const std::string& path) { write_records(path, records); }));
  }
  return seeds;
}

bool run_libsvm(std::string_view bytes) {
  return accepts_file(bytes, [](const std::string& path) {
    constexpr int64_t kWidth = 12;
    const auto reader = open_libsvm_file(path, kWidth);
    const auto counter = open_libsvm_file(path, kWidth);
    for (;;) {
      std::vector<float> row(kWidth, NAN);
      float label = NAN;
      const bool has_row = reader->read(row.data(), label);
      require(has_row == counter->skip(), "reading and skipping find the same rows");
      if (!has_row) return;
      row.push_back(label);
      require(std::all_of(row.begin(), row.end(), [](float x) { return std::isfinite(x); }),
              "every value is written, and finite");
    }
  });
}

std::vector<std::string> libsvm_seeds() {
  return {"1 0:0.5 3:-2e3\n-1\n+1 11:1 2:7\n",
          "\xEF\xBB\xBF# note\r\n\r\n2\tqid:4 1:.5 # more\r0 5:1"};
}

}  // namespace

std::vector<Target> file_targets() {
  return {{"params", run_params, params_seeds},
          {"safetensors", run_safetensors, safetensors_seeds},
          {"idx", run_idx, idx_seeds},
          {"recordio", run_recordio, recordio_seeds},
          {"libsvm", run_libsvm, libsvm_seeds}};
}

}  // namespace mx::fuzz
