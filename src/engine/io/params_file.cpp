#include "io/params_file.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "io/file.h"

namespace mx {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is copied as it lies");

constexpr uint64_t kFileTag = 0x112;
/// What an array starts with. In the oldest files it starts with its rank.
constexpr uint32_t kWideDimsTag = 0xF993FAC8;
constexpr uint32_t kStorageTypeTag = 0xF993FAC9;
constexpr uint32_t kNumpyShapeTag = 0xF993FACA;
constexpr uint32_t kZipTag = 0x04034B50;
constexpr int32_t kDenseStorage = 0;
/// The file's code for each DType, in their order.
constexpr std::array<uint32_t, 9> kTypeCodes = {0, 1, 2, 3, 4, 5, 6, 7, 12};

/// A rank, one extent, a device and a dtype.
constexpr uint64_t kLeastArrayBytes = 20;

class ParamsReader {
 public:
  explicit ParamsReader(const std::string& path) : path_(path), file_(path) {}

  NamedArrays read() {
    const uint64_t tag = file_.remaining() < sizeof(kFileTag) ? 0 : take<uint64_t>();
    if (static_cast<uint32_t>(tag) == kZipTag) {
      reject(
          "it is a zip archive, such as the .npz format in which MXNet 2.0 saves arrays. Only the "
          "format of MXNet 1.x is read: save the arrays with `mxnet.ndarray.save()` of 1.9.1, "
          "after `numpy.load()`");
    }
    if (tag != kFileTag) reject("it is not a file of MXNet arrays");
    take<uint64_t>();
    const auto count = take<uint64_t>();
    file_.expect(count, kLeastArrayBytes);

    NamedArrays contents;
    for (number_ = 1; number_ <= count; ++number_) contents.arrays.push_back(read_array());
    const auto names = take<uint64_t>();
    if (names != 0 && names != count) reject("it is corrupt: names and arrays differ in number");
    for (number_ = 1; number_ <= names; ++number_) contents.names.push_back(read_name());
    return contents;
  }

 private:
  template <class T>
  T take() {
    T value{};
    file_.read(&value, sizeof(value));
    return value;
  }

  template <class... Parts>
  [[noreturn]] void reject(const Parts&... reason) const {
    fail(ErrorKind::kFile, "Cannot read \"", path_, "\": ", reason..., ".");
  }

  [[noreturn]] void corrupt(const char* part) const {
    reject("it is corrupt: array ", number_, " has an impossible ", part);
  }

  void read_storage_type() {
    const auto storage = take<int32_t>();
    if (storage == 1 || storage == 2) {
      reject("array ", number_, " is sparse, and only dense arrays are supported");
    }
    if (storage != kDenseStorage) corrupt("storage type");
  }

  Shape read_shape() {
    const auto tag = take<uint32_t>();
    const bool has_storage_type = tag == kStorageTypeTag || tag == kNumpyShapeTag;
    const bool is_wide = has_storage_type || tag == kWideDimsTag;
    if (has_storage_type) read_storage_type();
    const uint32_t rank = is_wide ? take<uint32_t>() : tag;
    if (rank == 0 && tag == kNumpyShapeTag) return {1};
    if (rank == 0 || rank > kMaxRank) corrupt("number of dimensions");

    Shape shape(rank);
    int64_t span = 1;
    for (int64_t& extent : shape) {
      extent = is_wide ? take<int64_t>() : take<uint32_t>();
      if (extent < 0 || extent > kMaxElements / span) corrupt("size");
      span *= std::max<int64_t>(extent, 1);
    }
    return shape;
  }

  DType read_dtype() {
    const auto code = take<uint32_t>();
    const auto place = static_cast<size_t>(std::find(kTypeCodes.begin(), kTypeCodes.end(), code) -
                                           kTypeCodes.begin());
    if (place == kTypeCodes.size()) {
      reject("it is corrupt, or array ", number_, " has an unsupported type (code ", code, ")");
    }
    return static_cast<DType>(place);
  }

  NDArray read_array() {
    const Shape shape = read_shape();
    take<uint64_t>();  // The device that it was saved from.
    const DType dtype = read_dtype();
    file_.expect(static_cast<uint64_t>(element_count(shape)), size_of(dtype));
    NDArray array = NDArray::empty(shape, {}, dtype);
    file_.read(array.device().host_pointer(array.address()), array.bytes());
    return array;
  }

  std::string read_name() {
    const auto length = take<uint64_t>();
    file_.expect(length);
    std::string name(length, '\0');
    file_.read(name.data(), name.size());
    if (name.find('\0') != std::string::npos) corrupt("name");
    return name;
  }

  std::string path_;
  InputFile file_;
  /// Of the array or name being read, from 1.
  uint64_t number_ = 0;
};

template <class T>
void put(AtomicFile& file, T value) {
  file.write(&value, sizeof(value));
}

void write_array(AtomicFile& file, const NDArray& array) {
  // To MXNet a rank of 0 means that nothing follows.
  const Shape shape = array.shape().empty() ? Shape{1} : array.shape();
  put(file, kStorageTypeTag);
  put(file, kDenseStorage);
  put(file, static_cast<uint32_t>(shape.size()));
  for (const int64_t extent : shape) put(file, extent);
  // Always the CPU, since MXNet would want the same card back.
  put(file, DeviceType::kCpu);
  put(file, int32_t{0});
  put(file, kTypeCodes[static_cast<size_t>(array.dtype())]);

  const NDArray on_host = array.context().type == DeviceType::kCpu ? array : array.copy_to({});
  file.write(on_host.device().host_pointer(on_host.address_to_read()), on_host.bytes());
}

}  // namespace

void save_arrays(const std::string& path, const NamedArrays& contents) {
  ensure(contents.names.empty() || contents.names.size() == contents.arrays.size(),
         "all arrays or none have names");
  AtomicFile file(path);
  put(file, kFileTag);
  put(file, uint64_t{0});
  put<uint64_t>(file, contents.arrays.size());
  for (const NDArray& array : contents.arrays) write_array(file, array);
  put<uint64_t>(file, contents.names.size());
  for (const std::string& name : contents.names) {
    put<uint64_t>(file, name.size());
    file.write(name.data(), name.size());
  }
  file.commit();
}

NamedArrays load_arrays(const std::string& path) { return ParamsReader(path).read(); }

}  // namespace mx
