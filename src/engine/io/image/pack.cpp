#include "io/image/pack.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "base/thread_pool.h"
#include "io/image/codec.h"
#include "io/image/list_file.h"
#include "io/image/resample.h"
#include "io/recordio.h"

namespace mx::image {
namespace {

constexpr size_t kImagesPerThread = 4;
constexpr int kUsualPngCompression = 3;

std::string contents_of(const std::string& path) {
  InputFile file(path);
  if (file.remaining() > kMaxRecordBytes) {
    fail(ErrorKind::kFile, "\"", path, "\" is larger than the limit of 512 MiB.");
  }
  std::string bytes(file.remaining(), '\0');
  file.read(bytes.data(), bytes.size());
  return bytes;
}

/// Even an unchanged image is decoded, so that a bad one is found now and by name.
std::string recode(const std::string& bytes, const PackParams& p, int64_t line) {
  Image image = decode(bytes, p.channels);
  if (p.is_unchanged) return bytes;
  const int64_t side = std::min(image.width(), image.height());
  if (p.crops_to_square) image = image.center({side, side});
  Dice dice({}, line);
  if (p.new_size > 0) {
    image = resize_shorter_side(image, p.new_size, choose_filter(p.inter_method, dice));
  }
  // A JPEG has only 8 bits.
  if (!p.is_png && !image.is_16_bit()) return encode_jpeg(image, p.quality);
  return encode_png(image, p.quality <= 9 ? p.quality : kUsualPngCompression);
}

std::string make_record(const ListEntry& entry, const PackParams& p) {
  const std::string path = p.root + entry.path;
  const std::string bytes = contents_of(path);
  const std::string image = with_label([&] { return text("Cannot read \"", path, "\""); },
                                       [&] { return recode(bytes, p, entry.line); });
  return format_image_record({entry.id, entry.labels, p.packs_labels, image});
}

/// Converts a few images at a time on all threads, and writes them in the list's order.
class Packer {
 public:
  explicit Packer(const PackParams& params)
      : params_(params), records_(params.records_path), index_(params.index_path) {}

  void add(ListEntry entry) {
    waiting_.push_back(std::move(entry));
    if (waiting_.size() >= kImagesPerThread * thread_count()) flush();
  }

  void commit() {
    flush();
    records_.commit();
    index_.commit();
  }

 private:
  void flush() {
    std::vector<std::string> made(waiting_.size());
    std::vector<std::exception_ptr> failures(waiting_.size());
    parallel_tasks(static_cast<int>(waiting_.size()), [&](int i) {
      try {
        made[i] = make_record(waiting_[i], params_);
      } catch (const Error&) {
        failures[i] = std::current_exception();
      }
    });
    for (size_t i = 0; i < made.size(); ++i) {
      if (failures[i]) report(failures[i], waiting_[i].line);
      const std::string line = text(waiting_[i].id, "\t", records_.write(made[i]), "\n");
      index_.write(line.data(), line.size());
    }
    waiting_.clear();
    host::check_interrupt();
  }

  void report(const std::exception_ptr& failure, int64_t line) const {
    with_label([&] { return text("Line ", line, " of \"", params_.list_path, "\""); },
               [&] { std::rethrow_exception(failure); });
  }

  const PackParams& params_;
  RecordWriter records_;
  AtomicFile index_;
  std::vector<ListEntry> waiting_;
};

}  // namespace

int64_t pack_images(const PackParams& params) {
  check_inter_method(params.inter_method);
  // This pass also finds a bad line before hours are spent on the images above it.
  int64_t total = 0;
  read_list_file(params.list_path, params.list_encoding, params.label_width,
                 [&](ListEntry& /*entry*/) { ++total; });
  if (params.parts > total) {
    fail(ErrorKind::kArgument, "`nsplit` is ", params.parts, ", but \"", params.list_path,
         "\" lists only ", total, " images.");
  }
  const int64_t begin = total * params.part / params.parts;
  const int64_t end = total * (params.part + 1) / params.parts;
  Packer packer(params);
  int64_t position = 0;
  read_list_file(params.list_path, params.list_encoding, params.label_width, [&](ListEntry& entry) {
    if (position >= begin && position < end) packer.add(std::move(entry));
    ++position;
  });
  packer.commit();
  return end - begin;
}

}  // namespace mx::image
