// Winograd's method for predicting from few small images with many channels. Filters at the points
// are four times their size, and with few tiles, storing and fetching them costs more than using
// them. So they are kept packed but untransformed, and go to the points in registers.

#include <algorithm>

#include "backend/cpu/convolution.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/tiled_images.h"
#include "base/thread_pool.h"

namespace mx::cpu {
namespace {

constexpr int64_t kTaps = 9;
/// Input points for a task to hold at once: they are read again for each vector of filters.
constexpr int64_t kHeldFloats = 80000;

struct Division {
  explicit Division(const Convolution& op) {
    const WinogradRoutines& routines = winograd_routines();
    tiles =
        op.window.batch * TiledImages(op.window, TiledImages::Side::kOutput, 1).tiles_in_image();
    groups = ceil_div(tiles, routines.group_tiles);
    vectors = ceil_div(op.out_channels, routines.lanes);
    grid.column_parts = static_cast<int>(std::min<int64_t>(thread_count(), vectors));
    grid.row_parts =
        static_cast<int>(std::min<int64_t>(thread_count() / grid.column_parts, groups));
    const int64_t share = ceil_div(vectors, grid.column_parts);
    // Each pass over a row of points takes about twelve operations to transform a filter.
    const int64_t row = 12 * routines.row_passes + kTileSide * routines.group_tiles;
    const int64_t products = share * op.in_channels * kTileSide * row;
    const int64_t transforms =
        routines.group_tiles * (ceil_div(op.in_channels, routines.lanes) + share);
    duration = static_cast<double>(ceil_div(groups, grid.row_parts)) *
               (static_cast<double>(products) + kTileCost * static_cast<double>(transforms));
  }

  int64_t tiles = 0;
  int64_t groups = 0;
  int64_t vectors = 0;
  TaskGrid grid;
  double duration = 0;
};

class FewTilesConvolution final : public Kernel {
 public:
  explicit FewTilesConvolution(const Convolution& op)
      : op_(op),
        division_(op),
        inputs_(op.window, TiledImages::Side::kInput, op.in_channels),
        outputs_(op.window, TiledImages::Side::kOutput, op.out_channels),
        block_floats_(kTilePoints * routines_.group_tiles * routines_.lanes),
        group_floats_(ceil_div(op.in_channels, routines_.lanes) * block_floats_),
        step_(block_size(ceil_div(division_.groups, division_.grid.row_parts),
                         std::max<int64_t>(1, kHeldFloats / group_floats_))),
        input_points_at_(scratch_.add<float>(step_ * group_floats_)),
        output_points_at_(scratch_.add<float>(step_ * block_floats_)),
        patches_at_(scratch_.add<Patch>(step_ * routines_.group_tiles)) {}

  size_t workspace_bytes() const override { return division_.grid.tasks() * scratch_.bytes(); }
  size_t packed_bytes() const override {
    return division_.vectors * vector_floats() * sizeof(float);
  }

  void pack(Address weights, Address packed) override {
    const int64_t lanes = routines_.lanes;
    const int64_t filter = op_.in_channels * kTaps;
    parallel_for(division_.vectors, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        products_.pack_transposed({pointer(weights) + i * vector_floats(), filter,
                                   pointer(packed) + i * vector_floats(), lanes,
                                   std::min(lanes, op_.out_channels - i * lanes), filter});
      }
    });
  }

  void run(const KernelArgs& args) override {
    const TaskGrid& grid = division_.grid;
    parallel_tasks(grid.tasks(), [&](int task) {
      const Span tiles = share_of(division_.tiles, grid.row_parts, task / grid.column_parts,
                                  routines_.group_tiles);
      const Span vectors = share_of(division_.vectors, grid.column_parts, task % grid.column_parts);
      const int64_t step = step_ * routines_.group_tiles;
      for (int64_t first = tiles.begin; first < tiles.end; first += step) {
        compute(args, tiles.piece(first, step), vectors, scratch_.of_task(args.workspace, task));
      }
    });
    activate_winograd_result(op_, pointer(args.outputs[0]));
  }

 private:
  int64_t vector_floats() const { return op_.in_channels * kTaps * routines_.lanes; }

  /// Between some channels of the patches, and the points of one group of them.
  PatchTransfer transfer_of(const TiledImages& tiling, Address images, Span channels,
                            const Patch* patches, Span group, float* points) const {
    return {pointer(images) + channels.begin,
            tiling.row_floats(),
            tiling.channels(),
            channels.size(),
            patches + group.begin,
            group.size(),
            {points, routines_.group_tiles * routines_.lanes, block_floats_}};
  }

  void compute(const KernelArgs& args, Span tiles, Span vectors, Address scratch) const {
    const WinogradTransforms& transforms = routines_.three_by_three;
    float* input_points = pointer(scratch + input_points_at_);
    float* output_points = pointer(scratch + output_points_at_);
    auto* patches = pointer<Patch>(scratch + patches_at_);
    const int64_t groups = ceil_div(tiles.size(), routines_.group_tiles);
    const auto tiles_of = [&](int64_t group) {
      return Span{0, tiles.size()}.piece(group * routines_.group_tiles, routines_.group_tiles);
    };

    // The tiles that the last group lacks are multiplied too, but their sums are never collected.
    inputs_.locate(tiles, patches);
    for (int64_t i = 0; i < groups; ++i) {
      transforms.inputs.spread(transfer_of(inputs_, args.inputs[0], {0, op_.in_channels}, patches,
                                           tiles_of(i), input_points + i * group_floats_));
    }
    outputs_.locate(tiles, patches);
    for (int64_t vector = vectors.begin; vector < vectors.end; ++vector) {
      routines_.multiply_groups({input_points, groups, op_.in_channels,
                                 pointer(args.packed) + vector * vector_floats(), output_points});
      const Span channels =
          Span{0, op_.out_channels}.piece(vector * routines_.lanes, routines_.lanes);
      for (int64_t i = 0; i < groups; ++i) {
        PatchTransfer result = transfer_of(outputs_, args.outputs[0], channels, patches,
                                           tiles_of(i), output_points + i * block_floats_);
        if (op_.epilogue.bias) result.bias = pointer(args.inputs[2]) + channels.begin;
        result.relu = op_.epilogue.activation == Fn::relu;
        transforms.outputs.collect(result);
      }
    }
  }

  const WinogradRoutines& routines_ = winograd_routines();
  const ProductRoutines& products_ = product_routines();
  Convolution op_;
  Division division_;
  TiledImages inputs_;
  TiledImages outputs_;
  /// The points of one group: for a vector of channels, and for all those of the input.
  int64_t block_floats_;
  int64_t group_floats_;
  /// In groups.
  int64_t step_;
  /// Of one task.
  ScratchLayout scratch_;
  size_t input_points_at_;
  size_t output_points_at_;
  size_t patches_at_;
};

}  // namespace

bool admits_few_tiles(const Convolution& op) {
  return op.pass == Convolution::Pass::kForward && admits_winograd(op) && op.window.kernel[1] == 3;
}

double few_tiles_duration(const Convolution& op) { return Division(op).duration; }

std::unique_ptr<Kernel> make_few_tiles_convolution(const Convolution& op) {
  return std::make_unique<FewTilesConvolution>(op);
}

}  // namespace mx::cpu
