#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "base/params.h"
#include "base/random.h"
#include "base/thread_pool.h"
#include "error_of.h"

namespace mx {
namespace {

using testing::HasSubstr;

TEST(Text, PrintsNumbersWithTheFewestDigitsThatRestoreThem) {
  EXPECT_EQ(text(0.1, " ", 1.0 / 3, " ", int64_t{1} << 40, " ", Shape{2, 3}),
            "0.1 0.3333333333333333 1099511627776 2 x 3");
}

TEST(Shape, RefusesCountsThatWouldOverflow) {
  EXPECT_THAT(error_of([] {
                element_count({int64_t{1} << 40, int64_t{1} << 40});
              }),
              HasSubstr("too large"));
  EXPECT_THAT(error_of([] { element_count({2, -1}); }), HasSubstr("negative"));
}

TEST(DType, EveryHalfSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const auto half = static_cast<uint16_t>(bits);
    float wide = 0;
    uint16_t back = 0;
    convert(&half, DType::kFloat16, &wide, DType::kFloat32, 1);
    convert(&wide, DType::kFloat32, &back, DType::kFloat16, 1);
    const bool is_nan = (bits & 0x7FFF) > 0x7C00;
    ASSERT_EQ(std::isnan(wide), is_nan) << bits;
    ASSERT_TRUE(is_nan || back == half) << bits;
  }
}

TEST(DType, HalvesRoundToEvenAndIntegersTruncate) {
  const std::array<float, 5> values = {1.0f, 2049.0f, 2051.0f, 65520.0f, 0x1p-24f};
  std::array<uint16_t, 5> halves{};
  convert(values.data(), DType::kFloat32, halves.data(), DType::kFloat16, 5);
  EXPECT_THAT(halves, testing::ElementsAre(0x3C00, 0x6800, 0x6802, 0x7C00, 1));

  const std::array<float, 4> reals = {-1.9f, 300.5f, NAN, 2.9f};
  std::array<uint8_t, 4> bytes{};
  convert(reals.data(), DType::kFloat32, bytes.data(), DType::kUint8, 4);
  EXPECT_THAT(bytes, testing::ElementsAre(255, 44, 0, 2));
}

// The known answers published with Random123.
TEST(Random, PhiloxGivesThePublishedWords) {
  EXPECT_THAT(philox({0, 0, 0, 0}, 0, 0),
              testing::ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(philox({0xa4093822, 0x299f31d0, 0x13198a2e, 0x03707344}, 0x85a308d3, 0x243f6a88),
              testing::ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

TEST(Random, ShufflingPutsAValueAnywhereEquallyOften) {
  seed_random(1);
  std::array<int, 4> landings{};
  for (int trial = 0; trial < 4000; ++trial) {
    std::vector<int32_t> values = {1, 0, 0, 0};
    shuffle(values, next_random_key());
    for (size_t i = 0; i < values.size(); ++i) landings[i] += values[i];
  }
  for (const int count : landings) EXPECT_NEAR(count, 1000, 110);
}

struct Sample {
  int64_t units = 0;
  Shape kernel = {1, 1};
  std::optional<double> limit;
  DType dtype = DType::kFloat32;
};

ParamTable sample_table() {
  ParamTable table;
  table.add<Sample>("num_hidden", &Sample::units, at_least(1).required(), "");
  table.add<Sample>("kernel", &Sample::kernel, at_least(1), "");
  table.add<Sample>("limit", &Sample::limit, any_value(), "");
  table.add<Sample>("dtype", &Sample::dtype, one_of(dtype_names()), "");
  return table;
}

TEST(Params, ReadTheSpellingsOfStoredFiles) {
  Sample sample;
  sample_table().parse({{"num_hidden", "1e+05"},
                        {"kernel", "[3L, 5L,]"},
                        {"limit", "None"},
                        {"dtype", "int8"},
                        {"__note__", "anything"}},
                       &sample);
  EXPECT_EQ(sample.units, 100000);
  EXPECT_EQ(sample.kernel, (Shape{3, 5}));
  EXPECT_FALSE(sample.limit);
  EXPECT_EQ(sample.dtype, DType::kInt8);
  EXPECT_EQ(sample_table().find("kernel")->default_value, "(1, 1)");
}

TEST(Params, NameTheMistake) {
  const auto refusal = [](const Attributes& attributes) {
    Sample sample;
    return error_of([&] { sample_table().parse(attributes, &sample); });
  };
  EXPECT_THAT(refusal({}), HasSubstr("`num_hidden` is required"));
  EXPECT_THAT(refusal({{"num_hiden", "1"}}), HasSubstr("Did you mean \"num_hidden\"?"));
  EXPECT_THAT(refusal({{"num_hidden", "1.5"}}), HasSubstr("a whole number"));
  EXPECT_THAT(refusal({{"num_hidden", "nan"}}), HasSubstr("at least 1"));
  EXPECT_THAT(refusal({{"num_hidden", "1e300"}}), HasSubstr("at most"));
  EXPECT_THAT(refusal({{"num_hidden", "1"}, {"kernel", "(3, 0)"}}), HasSubstr("at least 1"));
  EXPECT_THAT(refusal({{"num_hidden", "1"}, {"dtype", "real"}}), HasSubstr("\"float32\", "));
}

class Threads : public testing::Test {
  void SetUp() override { set_thread_count(3); }
  void TearDown() override { set_thread_count(before_); }
  int before_ = thread_count();
};

TEST_F(Threads, RunEachTaskOnceFromNestedAndConcurrentCallers) {
  const auto work = [] {
    for (int round = 0; round < 500; ++round) {
      std::array<int, 14> runs{};
      parallel_tasks(
          7, [&](int task) { parallel_tasks(2, [&](int inner) { ++runs[2 * task + inner]; }); });
      ASSERT_THAT(runs, testing::Each(1));
    }
  };
  std::thread other(work);
  work();
  other.join();
}

TEST_F(Threads, PassAFailureToTheCallerAndCarryOn) {
  const auto task = [](int index) {
    if (index == 5) fail(ErrorKind::kArgument, "Task five.");
  };
  EXPECT_EQ(error_of([&] { parallel_tasks(8, task); }), "Task five.");
  stop_threads();
  std::atomic<int64_t> covered{0};
  parallel_for(1000, 10, [&](int64_t begin, int64_t end) { covered += end - begin; });
  EXPECT_EQ(covered, 1000);
}

}  // namespace
}  // namespace mx
