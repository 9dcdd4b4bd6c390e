#include "io/image/photos.h"

#include <gtest/gtest.h>

#include <vector>

namespace mx::image {
namespace {

// Under the sanitizers, this also shows that no window or filter reads beyond its image.
TEST(Photos, AFlatImageStaysFlatAtAnySize) {
  Dice dice({}, 0);
  for (int trial = 0; trial < 500; ++trial) {
    const Size own{dice.integer(1, 70), dice.integer(1, 70)};
    const int64_t channels = dice.chance(0.5) ? 1 : 3;
    // The second level needs 16 bits.
    const double level = dice.chance(0.5) ? 0.2 : 1000.0 / 65535;
    const std::vector<double> levels(own.width * own.height * channels, level);

    Preprocessing p;
    p.size = {dice.integer(1, 12), dice.integer(1, 12)};
    p.resized = {p.size.width + dice.integer(0, 3), p.size.height + dice.integer(0, 3)};
    if (dice.chance(0.5)) p.shorter_side = dice.integer(12, 15);
    p.filter = static_cast<Filter>(dice.integer(0, 4));
    p.mean.assign(dice.chance(0.5) ? 1 : 3, 0);
    p.deviation.assign(p.mean.size(), 1);
    p.crops_at_random = dice.chance(0.5);
    p.mirrors_at_random = dice.chance(0.5);

    SamplePlan plan;
    plan_photos(plan, p, [&](int64_t) { return from_planes(levels.data(), own, channels); });
    std::vector<float> sample(element_count(plan.data_shape));
    plan.read(trial, {}, sample.data(), nullptr);
    for (const float value : sample) ASSERT_NEAR(value, level, 1e-6) << "trial " << trial;
  }
}

}  // namespace
}  // namespace mx::image
