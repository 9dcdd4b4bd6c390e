#include <gtest/gtest.h>
#include <zlib.h>
#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

#include "base/error.h"
#include "io/array_iterator.h"
#include "io/file.h"
#include "io/idx_file.h"
#include "io/params_file.h"
#include "scoped_setting.h"

namespace mx {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  std::string contents() const {
    InputFile file(path);
    std::string bytes(file.remaining(), '\0');
    file.read(bytes.data(), bytes.size());
    return bytes;
  }

  /// Without the flush to disk, which thousands of cases cannot afford.
  void put(const std::string& bytes) const {
    fs::remove(folder / "file");
    std::ofstream(folder / "file", std::ios::binary) << bytes;
  }

  /// A refusal must be a file error that names the file.
  template <class Reader>
  bool refuses(Reader read, const std::string& bytes) const {
    put(bytes);
    try {
      read(path);
      return false;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kFile) << error.what();
      EXPECT_NE(std::string(error.what()).find(path), std::string::npos) << error.what();
      return true;
    }
  }

  template <class Reader>
  void expect_survives_damage(Reader read, const std::string& good) const {
    EXPECT_FALSE(refuses(read, good));
    for (size_t size = 0; size < good.size(); ++size) {
      EXPECT_TRUE(refuses(read, good.substr(0, size))) << size;
    }
    int refused = 0;
    for (uint32_t trial = 0; trial < 1000; ++trial) {
      const auto bits = philox({1, 2, 3, 4}, 0, trial);
      std::string bytes = good;
      bytes[bits[0] % bytes.size()] = static_cast<char>(bits[1]);
      bytes[bits[2] % bytes.size()] = static_cast<char>(bits[3]);
      refused += refuses(read, bytes);
    }
    EXPECT_GT(refused, 500);
  }

  const fs::path folder =
      fs::u8path(text(testing::TempDir(), "mx-io-é-数据-", std::random_device()()));
  const std::string path = (folder / "file").u8string();
};

template <class... Ts>
std::string packed(Ts... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
  return bytes;
}

std::string one_array(const std::string& array) {
  return packed(uint64_t{0x112}, uint64_t{0}, uint64_t{1}) + array + packed(uint64_t{0});
}

TEST_F(Files, AFileIsReplacedEvenWhileItIsRead) {
  write_file_atomically(path, "first");
  write_file_atomically(path, "earlier");
  {
    InputFile reader(path);
    write_file_atomically(path, "later");
    EXPECT_EQ(contents(), "later");
    std::string seen(reader.remaining(), '\0');
    reader.read(seen.data(), seen.size());
    EXPECT_EQ(seen, "earlier");
  }
  EXPECT_TRUE(fs::exists(folder / "file"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
  EXPECT_THROW(write_file_atomically(folder.u8string(), ""), Error);
}

TEST_F(Files, AnAbandonedWriteKeepsTheEarlierFile) {
  write_file_atomically(path, "earlier");
  AtomicFile(path).write("later", 5);
  EXPECT_EQ(contents(), "earlier");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

#ifdef _WIN32
TEST_F(Files, AFileThatAnotherProgramHoldsIsKept) {
  write_file_atomically(path, "earlier");
  const std::ifstream holder(folder / "file");
  EXPECT_THROW(write_file_atomically(path, "later"), Error);
  EXPECT_EQ(contents(), "earlier");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}
#else
TEST_F(Files, AFailedWriteKeepsTheEarlierFile) {
  write_file_atomically(path, "earlier");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  EXPECT_THROW(write_file_atomically(path, std::string(200, 'x')), Error);
  EXPECT_THROW(write_file_atomically(path, std::string(200000, 'x')), Error);
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(contents(), "earlier");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Files, ReplacingFollowsLinksAndKeepsPermissions) {
  write_file_atomically(path, "earlier");
  const auto mode = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, mode);
  fs::create_symlink(path, folder / "link");
  AtomicFile file((folder / "link").string());
  file.write("later", 5);
  EXPECT_EQ(contents(), "earlier");
  file.commit();
  EXPECT_EQ(contents(), "later");
  EXPECT_EQ(fs::status(path).permissions(), mode);
}
#endif

TEST_F(Files, EveryTypeOfArrayComesBack) {
  const NDArray values = NDArray::from({0, 1, 2, 3, 4, 100}, {2, 3});
  NamedArrays saved{{}, dtype_names()};
  for (size_t code = 0; code < saved.names.size(); ++code) {
    saved.arrays.push_back(NDArray::empty({2, 3}, {}, static_cast<DType>(code)));
    saved.arrays.back().write(values.to_vector().data(), DType::kFloat32);
  }
  save_arrays(path, saved);
  const NamedArrays loaded = load_arrays(path);
  ASSERT_EQ(loaded.names, saved.names);
  for (size_t i = 0; i < saved.arrays.size(); ++i) {
    EXPECT_TRUE(loaded.arrays[i].type() == saved.arrays[i].type());
    const std::vector<float> truths = {0, 1, 1, 1, 1, 1};
    EXPECT_EQ(loaded.arrays[i].to_vector(), saved.names[i] == "bool" ? truths : values.to_vector());
  }
}

TEST_F(Files, EveryEraOfArrayLoadsEvenFromAGpu) {
  const int64_t two = 2;
  for (const std::string& header : {packed(1, 2), packed(0xF993FAC8, 1, two),
                                    packed(0xF993FAC9, 0, 1, two), packed(0xF993FACA, 0, 1, two)}) {
    put(one_array(header + packed(2, 3, 0, 1.5f, -2.0f)));
    EXPECT_EQ(load_arrays(path).arrays.at(0).to_vector(), (std::vector<float>{1.5f, -2.0f}));
  }
}

TEST_F(Files, DamagedArrayFilesAreRefused) {
  for (const int power : {40, 60}) {
    const std::string huge = packed(0xF993FAC9, 0, 1, int64_t{1} << power, 1, 0, 0);
    EXPECT_TRUE(refuses(load_arrays, one_array(huge)));
  }
  save_arrays(path, {{NDArray::zeros({2, 2}), NDArray::zeros({3})}, {"a", "b"}});
  expect_survives_damage(load_arrays, contents());
}

TEST_F(Files, DamagedIdxFilesAreRefused) {
  const std::string plain("\0\0\10\2\0\0\0\2\0\0\0\3abcdef", 18);
  expect_survives_damage(read_idx_file, plain);
  EXPECT_TRUE(refuses(read_idx_file, std::string("\0\0\10\2\0\xff\xff\xff\0\xff\xff\xff", 12)));

#ifdef _WIN32
  gzFile zipped = gzopen_w((folder / "file").c_str(), "wb");
#else
  gzFile zipped = gzopen(path.c_str(), "wb");
#endif
  gzwrite(zipped, plain.data(), static_cast<unsigned>(plain.size()));
  gzclose(zipped);
  const ByteArray array = read_idx_file(path);
  EXPECT_EQ(array.shape, (Shape{2, 3}));
  EXPECT_EQ(std::string(array.values.begin(), array.values.end()), "abcdef");
  expect_survives_damage(read_idx_file, contents());
}

/// Every element of row i is i.
std::shared_ptr<DataIterator> numbered(int rows, int64_t width, int64_t batch, Shuffle mode) {
  std::vector<float> values;
  for (int i = 0; i < rows; ++i) values.insert(values.end(), width, static_cast<float>(i));
  return make_array_iterator({{NDArray::from(values, {rows, width})}, {"data"}}, batch, mode, {7});
}

std::vector<float> epoch(DataIterator& iterator, const NDArray& batch) {
  std::vector<float> rows;
  for (iterator.reset(); iterator.next();) {
    iterator.read(0, batch);
    const std::vector<float> values = batch.to_vector();
    for (auto row = values.begin(); row != values.end(); row += batch.shape()[1]) {
      EXPECT_EQ(std::count(row, row + batch.shape()[1], *row), batch.shape()[1]);
      rows.push_back(*row);
    }
  }
  return rows;
}

TEST(ArrayIterator, PadsWithTheBatchBeforeOrWithItself) {
  for (const int64_t width : {1, 3, 20000}) {
    const NDArray batch = NDArray::empty({4, width});
    EXPECT_EQ(epoch(*numbered(6, width, 4, Shuffle::kNever), batch),
              (std::vector<float>{0, 1, 2, 3, 4, 5, 2, 3}));
    EXPECT_EQ(epoch(*numbered(3, width, 4, Shuffle::kNever), batch),
              (std::vector<float>{0, 1, 2, 0}));
  }
}

TEST(ArrayIterator, ShufflesOnceOrAlwaysWithoutAllocating) {
  const NDArray batch = NDArray::empty({8, 2});
  std::vector<float> all(50);
  std::iota(all.begin(), all.end(), 0.0f);
  for (const Shuffle mode : {Shuffle::kOnce, Shuffle::kAlways}) {
    const auto iterator = numbered(50, 2, 8, mode);
    const std::vector<float> first = epoch(*iterator, batch);
    const uint64_t allocations = batch.device().pool().stats().allocations;
    const std::vector<float> second = epoch(*iterator, batch);
    EXPECT_EQ(batch.device().pool().stats().allocations, allocations);
    EXPECT_EQ(first == second, mode == Shuffle::kOnce);
    EXPECT_FALSE(std::equal(all.begin(), all.end(), second.begin()));
    EXPECT_TRUE(std::is_permutation(all.begin(), all.end(), second.begin()));
  }
}

constexpr int64_t kLentWidth = 2048;

TEST(ArrayIterator, LendsWholeBatchesOfAFixedOrder) {
  const NDArray batch = NDArray::empty({4, kLentWidth});
  for (const Shuffle mode : {Shuffle::kNever, Shuffle::kOnce, Shuffle::kAlways}) {
    const auto iterator = numbered(30, kLentWidth, 4, mode);
    EXPECT_EQ(epoch(*iterator, batch), epoch(*numbered(30, 1, 4, mode), NDArray::empty({4, 1})));
    EXPECT_EQ(iterator->lend(0), nullptr);
    for (iterator->reset(); iterator->next();) {
      const auto loan = iterator->lend(0);
      ASSERT_EQ(loan != nullptr, mode != Shuffle::kAlways && iterator->padding() == 0);
      iterator->read(0, batch);
      EXPECT_TRUE(!loan || loan->to_vector() == batch.to_vector());
    }
  }
}

TEST(ArrayIterator, SeeksAnotherOrderAfterItsRowsHaveMoved) {
  const auto moved = numbered(30, kLentWidth, 4, Shuffle::kOnce);
  const auto unmoved = numbered(30, 1, 4, Shuffle::kOnce);
  const DataIterator::Position own = moved->position();
  for (const DataIterator::Position& position : {DataIterator::Position{{8}, 1}, own}) {
    moved->seek(position);
    unmoved->seek(position);
    EXPECT_EQ(epoch(*moved, NDArray::empty({4, kLentWidth})),
              epoch(*unmoved, NDArray::empty({4, 1})));
    moved->reset();
    moved->next();
    EXPECT_EQ(moved->lend(0) != nullptr, position.key == own.key);
  }
}

TEST(ArrayIterator, LeavesALoanACopyOfItsOwn) {
  auto iterator = numbered(30, kLentWidth, 4, Shuffle::kOnce);
  iterator->next();
  const auto loan = iterator->lend(0);
  ASSERT_NE(loan, nullptr);
  const NDArray before = loan->rows(0, 4);
  iterator = nullptr;
  EXPECT_FALSE(loan->shares_memory_with(before));
  EXPECT_EQ(loan->to_vector(), before.to_vector());
}

TEST(ArrayIterator, GivesAGpuTheSameBatches) {
  NDArray on_gpu;
  try {
    on_gpu = NDArray::empty({8, 3}, {DeviceType::kGpu, 0});
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  for (const char* resident : {"0", "1"}) {
    const ScopedSetting setting("MXNET_GPU_RESIDENT_DATA", resident);
    const auto expected = numbered(50, 3, 8, Shuffle::kAlways);
    const auto actual = numbered(50, 3, 8, Shuffle::kAlways);
    for (int round = 0; round < 3; ++round) {
      EXPECT_EQ(epoch(*actual, on_gpu), epoch(*expected, NDArray::empty({8, 3})));
    }
  }
}

}  // namespace
}  // namespace mx
