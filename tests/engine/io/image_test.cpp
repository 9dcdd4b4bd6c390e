#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cmath>

#include "base/host.h"
#include "base/thread_pool.h"
#include "error_of.h"
#include "io/image/classification.h"
#include "io/image/codec.h"
#include "io/image/detection.h"
#include "io/prefetcher.h"

namespace mx::image {
namespace {

Image noise(Size size, int64_t channels) {
  Image image(size, channels);
  Dice dice({}, 0);
  for (int64_t i = 0; i < image.row_bytes() * size.height; ++i) {
    image.row(0)[i] = static_cast<uint8_t>(dice.integer(0, 255));
  }
  return image;
}

class Threaded : public testing::Test {
 protected:
  void SetUp() override { set_thread_count(4); }
  void TearDown() override {
    set_thread_count(threads_);
    set_host({});
  }

 private:
  int threads_ = thread_count();
};

class Images : public Threaded {
 protected:
  void SetUp() override {
    if (formats().size() < 2) GTEST_SKIP() << "libjpeg or libpng is missing.";
    Threaded::SetUp();
  }
  ~Images() override { std::remove(path.c_str()); }

  void write_awkward_images(const std::vector<float>& labels) const {
    RecordWriter writer(path);
    for (const Size size : {Size{1, 1}, Size{1, 19}, Size{23, 1}, Size{9, 14}}) {
      writer.write(format_image_record({0, labels, true, encode_png(noise(size, 4), 1)}));
    }
    writer.commit();
  }

  /// An epoch for each of many random settings, which must be finite or be refused in plain terms.
  template <class Params, class Make>
  void expect_survives_settings(const ParamTable& table, Make make) const {
    const char* const values[] = {"0", "1", "1", "2", "3", "4", "0.01", "0.5", "7", "10"};
    int epochs = 0;
    for (int trial = 0; trial < 300; ++trial) {
      Dice dice({}, trial);
      Attributes attributes{{"batch_size", "3"}, {"seed", "1"}, {"path_imgrec", path}};
      attributes["data_shape"] = text("(", "134"[trial % 3] - '0', ", 5, 6)");
      for (const ParamInfo& info : table.infos()) {
        if (info.kind == ParamKind::kText || !dice.chance(0.25)) continue;
        const Attributes before = attributes;
        attributes.emplace(info.name, values[dice.integer(0, std::size(values) - 1)]);
        Params tried;
        const auto make_one = [&] {
          table.parse(attributes, &tried);
          make(tried);
        };
        if (info.name == "label_width" || error_of(make_one) != "no error") attributes = before;
      }
      Params params;
      table.parse(attributes, &params);
      const std::string error = error_of([&] { read_epoch(*make(params)); });
      EXPECT_EQ(error.find("Internal"), std::string::npos) << trial << error;
      epochs += error == "no error";
    }
    EXPECT_GT(epochs, 200);
  }

  static void read_epoch(DataIterator& iterator) {
    while (iterator.next()) {
      for (size_t field = 0; field < 2; ++field) {
        const NDArray batch = NDArray::empty(iterator.fields()[field].shape);
        iterator.read(field, batch);
        for (const float value : batch.to_vector()) ASSERT_TRUE(std::isfinite(value));
      }
    }
  }

  std::string path = text(testing::TempDir(), "images-", getpid(), ".rec");
};

TEST_F(Images, RecordsThatHoldTheMarkerComeBackWhole) {
  const std::string marker = "\x0A\x23\xD7\xCE";
  const std::vector<std::string> records{
      "", "abc", marker, marker + marker + "x", "a" + marker, "abcd" + marker + "efgh" + marker};
  RecordWriter writer(path);
  std::vector<uint64_t> offsets;
  offsets.reserve(records.size());
  for (const std::string& record : records) offsets.push_back(writer.write(record));
  writer.commit();
  const RecordReader reader(path);
  offsets.push_back(reader.size());
  for (size_t i = 0; i < records.size(); ++i) {
    std::string record;
    EXPECT_EQ(reader.read(offsets[i], record), offsets[i + 1]);
    EXPECT_EQ(reader.skip(offsets[i]), offsets[i + 1]);
    EXPECT_EQ(record, records[i]);
  }
}

TEST_F(Images, DamagedImagesAreDecodedOrRefusedInSilence) {
  const Image image = noise({70, 50}, 3);
  testing::internal::CaptureStderr();
  for (const std::string& good : {encode_jpeg(image, 100), encode_png(image, 1)}) {
    EXPECT_TRUE(decode(good, kOwnChannels).size() == image.size());
    for (int trial = 0; trial < 600; ++trial) {
      Dice dice({}, trial);
      const int64_t last = static_cast<int64_t>(good.size()) - 1;
      std::string bad = good;
      bad[dice.integer(0, trial % 2 == 0 ? last : 700)] = static_cast<char>(dice.integer(0, 255));
      const std::string error = error_of([&] { decode(bad, "0134"[trial % 4] - '0'); });
      EXPECT_EQ(error.find("Internal"), std::string::npos) << error;
      const std::string cut = good.substr(0, dice.integer(0, last - 40));
      EXPECT_NE(error_of([&] { decode(cut, 3); }), "no error") << cut.size();
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Exif, IsReadInEitherByteOrderAndWithinItsSegment) {
  const std::string little("Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0", 26);
  const std::string big("Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x08", 26);
  EXPECT_EQ(exif_orientation(little), 6);
  EXPECT_EQ(exif_orientation(big), 8);
  for (size_t size = 0; size < big.size(); ++size) {
    EXPECT_EQ(exif_orientation(big.substr(0, size)), 0);
  }
}

TEST_F(Images, AnyAugmentationOfAnyImageFillsItsBatch) {
  write_awkward_images({1});
  expect_survives_settings<ClassificationParams>(classification_param_table(),
                                                 make_classification_iterator);
  write_awkward_images({2, 5, 1, 0.25f, 0.25f, 0.25f, 0.25f, 2, -1, 0, 2, 0.5f});
  expect_survives_settings<DetectionParams>(detection_param_table(), make_detection_iterator);
}

TEST_F(Threaded, PrefetchingStaysWithinItsDepthAndReportsTheFirstBadRow) {
  std::atomic<int64_t> wanted{0};
  int64_t ring[3][5] = {};
  Prefetcher prefetcher({200, 5, 3, 4, [&](int64_t batch, int64_t row) {
                           EXPECT_LT(batch, wanted + 3);
                           ring[batch % 3][row] = batch * 5 + row;
                           if (batch % 7 == 0 && row > 1) fail(ErrorKind::kFile, row);
                         }});
  for (; wanted < 200; ++wanted) {
    const std::exception_ptr failure = prefetcher.wait_for(wanted);
    for (int64_t row = 0; row < 5; ++row) EXPECT_EQ(ring[wanted % 3][row], wanted * 5 + row);
    const std::string error = error_of([&] {
      if (failure) std::rethrow_exception(failure);
    });
    EXPECT_EQ(error, wanted % 7 == 0 ? "2" : "no error");
  }
}

TEST_F(Threaded, AnInterruptedWaitLosesNoRow) {
  Host host;
  host.check_interrupt = [] { fail(ErrorKind::kArgument, "interrupt"); };
  set_host(host);
  std::vector<int64_t> rows;
  Prefetcher prefetcher({1, 3, 1, 0, [&](int64_t /*batch*/, int64_t row) { rows.push_back(row); }});
  int interrupts = 0;
  while (error_of([&] { prefetcher.wait_for(0); }) == "interrupt") ++interrupts;
  EXPECT_EQ(interrupts, 3);
  EXPECT_EQ(rows, (std::vector<int64_t>{0, 1, 2}));
}

}  // namespace
}  // namespace mx::image
