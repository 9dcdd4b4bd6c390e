#include <algorithm>
#include <numeric>

#include "backend/cpu/convolution.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/tiled_images.h"
#include "base/thread_pool.h"

// Winograd's minimal filtering. Inputs, filters and outputs each have a linear map to the 36 points
// of a tile, where convolving is one matrix product for each point: a quarter of the
// multiplications for 3 x 3 filters, and just over a third for 5 x 5. Every pass spreads two
// operands to the points, multiplies, and collects the third by the transpose of its map.

namespace mx::cpu {
namespace {

using Pass = Convolution::Pass;

/// The result's channels are computed this many at a time. Spreading the source again for each
/// panel costs a tenth more, and in return tasks share nothing and their memory is bounded.
constexpr int64_t kPanelChannels = 64;

/// As kTileCost, for a vector of filters.
constexpr double kFilterCost = 300;
constexpr double kTaskWork = 32768;

/// Filters at the points are four times their size. Up to this many weights are kept there.
constexpr int64_t kMaxKeptWeights = 1 << 16;

bool keeps_filters(const Convolution& op, bool may_pack_weights) {
  return may_pack_weights && op.pass != Pass::kWeightGradient &&
         Filters(op).group_floats() <= kMaxKeptWeights;
}

/// PointMatrices in a task's scratch memory.
class PointBuffer {
 public:
  PointBuffer() = default;
  PointBuffer(ScratchLayout& scratch, int64_t rows, int64_t columns, int64_t lanes)
      : block_stride_(odd_lines(rows * lanes)),
        point_stride_(odd_lines(ceil_div(columns, lanes) * block_stride_)),
        offset_(scratch.add<float>(kTilePoints * point_stride_)) {}

  PointMatrices in(Address scratch) const {
    return {pointer(scratch + offset_), point_stride_, block_stride_};
  }

 private:
  /// Keeps the streams of a transform out of each other's cache sets.
  static int64_t odd_lines(int64_t floats) {
    return (ceil_div(floats, kLineFloats) | 1) * kLineFloats;
  }

  int64_t block_stride_ = 0;
  int64_t point_stride_ = 0;
  size_t offset_ = 0;
};

/// How one pass is divided. A unit of work is a part of the tiles with a panel of channels.
struct Division {
  Division(const Convolution& op, bool may_pack_weights) {
    const int64_t lanes = winograd_routines().lanes;
    const bool to_inputs = op.pass == Pass::kDataGradient;
    depth = to_inputs ? op.out_channels : op.in_channels;
    channels = to_inputs ? op.in_channels : op.out_channels;
    const int64_t in_image = TiledImages(op.window, TiledImages::Side::kOutput, 1).tiles_in_image();
    tiles = op.window.batch * in_image;
    // Patches of the input overlap, so a task that writes them takes whole images.
    grain = to_inputs ? in_image : 1;
    panels = ceil_div(channels, kPanelChannels);

    const auto vectors = static_cast<double>(ceil_div(channels, lanes));
    const double filters = static_cast<double>(depth) * vectors;
    const double transforms = static_cast<double>(panels * ceil_div(depth, lanes)) + vectors;
    const double work =
        static_cast<double>(tiles) * (kTilePoints * filters + kTileCost * transforms);
    const auto threads =
        static_cast<int64_t>(std::clamp<double>(work / kTaskWork, 1, thread_count()));
    parts = std::min(threads / std::gcd(threads, panels), tiles / grain);
    tasks = static_cast<int>(std::min(threads, parts * panels));
    // Unless they are kept, each part transforms the filters for itself.
    const int64_t spreads = keeps_filters(op, may_pack_weights) ? 0 : parts;
    duration = (work + static_cast<double>(spreads) * kFilterCost * filters) / tasks;
    direct_duration = static_cast<double>(op.window.batch * volume(op.window.output)) *
                      static_cast<double>(volume(op.window.kernel)) * filters /
                      static_cast<double>(threads);
  }

  /// The channels of the images that are read in full, and of the others.
  int64_t depth = 0;
  int64_t channels = 0;
  int64_t tiles = 0;
  int64_t grain = 1;
  int64_t panels = 1;
  int64_t parts = 1;
  int tasks = 1;
  double duration = 0;
  double direct_duration = 0;
};

class WinogradConvolution final : public Kernel {
 public:
  WinogradConvolution(const Convolution& op, bool may_pack_weights)
      : op_(op),
        filters_(op),
        division_(op, may_pack_weights),
        keeps_filters_(keeps_filters(op, may_pack_weights)),
        transforms_(op.window.kernel[1] == 3 ? routines_.three_by_three : routines_.five_by_five),
        inputs_(op.window, TiledImages::Side::kInput, op.in_channels),
        outputs_(op.window, TiledImages::Side::kOutput, op.out_channels) {
    const int64_t width = std::min(division_.channels, kPanelChannels);
    // A multiple of every microkernel's rows. More tiles repay fetching filters that are too many
    // for the cache, and fewer stay there themselves.
    step_ = std::min<int64_t>(division_.depth * width > 4096 ? 48 : 24, division_.tiles);
    whole_points_ = {scratch_, step_, division_.depth, routines_.lanes};
    panel_points_ = {scratch_, step_, width, routines_.lanes};
    filter_points_ = {keeps_filters_ ? kept_panel_ : scratch_, division_.depth, width,
                      routines_.lanes};
    patches_at_ = scratch_.add<Patch>(step_);
    if (op.pass == Pass::kWeightGradient) partial_sums_.add<float>(filters_.group_floats());
  }

  size_t workspace_bytes() const override { return partial_sums_at(division_.parts); }

  size_t packed_bytes() const override { return division_.panels * kept_panel_.bytes(); }

  void pack(Address weights, Address packed) override {
    for (int64_t panel = 0; panel < division_.panels; ++panel) {
      transforms_.filters.spread(
          filters_of(weights, channels_of(panel), packed + panel * kept_panel_.bytes()));
    }
  }

  void run(const KernelArgs& args) override {
    parallel_tasks(division_.tasks, [&](int task) {
      const Span units = share_of(division_.parts * division_.panels, division_.tasks, task);
      for (int64_t unit = units.begin; unit < units.end; ++unit) {
        const int64_t part = unit / division_.panels;
        const int64_t panel = unit % division_.panels;
        const Address scratch = scratch_.of_task(args.workspace, task);
        const Work work{args,
                        scratch,
                        keeps_filters_ ? args.packed + panel * kept_panel_.bytes() : scratch,
                        part,
                        share_of(division_.tiles, division_.parts, part, division_.grain),
                        channels_of(panel)};
        op_.pass == Pass::kWeightGradient ? compute_filters(work) : compute_images(work);
      }
    });
    if (op_.pass == Pass::kWeightGradient) add_partial_sums(args);
    activate_winograd_result(op_, pointer(args.outputs[0]));
  }

 private:
  struct Work {
    const KernelArgs& args;
    Address scratch;
    /// The memory that holds the filters at the points.
    Address filters;
    int64_t part;
    Span tiles;
    Span panel;
  };

  /// Images, and the channels of them that a unit of work uses.
  struct Operand {
    const TiledImages& tiling;
    float* data;
    Span channels;
    PointMatrices points;

    Lookahead::Range first_touched_by(Span tiles) const {
      const Span floats = tiling.first_touched_by(tiles);
      return {data + floats.begin, data + floats.end};
    }
  };

  Span channels_of(int64_t panel) const {
    return share_of(division_.channels, division_.panels, panel, routines_.lanes);
  }

  /// The first part writes to the result itself.
  size_t partial_sums_at(int64_t part) const {
    return division_.tasks * scratch_.bytes() + (part - 1) * partial_sums_.bytes();
  }

  Operand whole(const Work& work, const TiledImages& tiling, Address data) const {
    return {tiling, pointer(data), {0, division_.depth}, whole_points_.in(work.scratch)};
  }
  Operand panel(const Work& work, const TiledImages& tiling, Address data) const {
    return {tiling, pointer(data), work.panel, panel_points_.in(work.scratch)};
  }

  PatchTransfer patches_of(const Work& work, const Operand& images, Span tiles) const {
    auto* patches = pointer<Patch>(work.scratch + patches_at_);
    images.tiling.locate(tiles, patches);
    return {images.data + images.channels.begin,
            images.tiling.row_floats(),
            images.tiling.channels(),
            images.channels.size(),
            patches,
            tiles.size(),
            images.points};
  }

  FilterTransfer filters_of(Address weights, Span panel, Address memory) const {
    int64_t row_stride = filters_.taps;
    int64_t column_stride = filters_.filter_floats();
    if (op_.pass == Pass::kDataGradient) std::swap(row_stride, column_stride);
    return {pointer(weights) + panel.begin * column_stride,
            row_stride,
            column_stride,
            division_.depth,
            panel.size(),
            filter_points_.in(memory)};
  }

  void compute_images(const Work& work) const {
    const bool is_forward = op_.pass == Pass::kForward;
    const Operand from = whole(work, is_forward ? inputs_ : outputs_, work.args.inputs[0]);
    const Operand to = panel(work, is_forward ? outputs_ : inputs_, work.args.outputs[0]);
    const FilterTransfer filters = filters_of(work.args.inputs[1], work.panel, work.filters);
    if (!keeps_filters_) transforms_.filters.spread(filters);
    for (int64_t first = work.tiles.begin; first < work.tiles.end; first += step_) {
      const Span now = work.tiles.piece(first, step_);
      (is_forward ? transforms_.inputs : transforms_.outputs).spread(patches_of(work, from, now));
      const Span next = work.tiles.piece(now.end, step_);
      const Lookahead ahead{{from.first_touched_by(next), to.first_touched_by(next)}};
      routines_.multiply({from.points, filters.points, to.points, now.size(), filters.columns,
                          filters.rows, false, ahead});
      PatchTransfer result = patches_of(work, to, now);
      if (op_.epilogue.bias) result.bias = pointer(work.args.inputs[2]) + work.panel.begin;
      result.relu = op_.epilogue.activation == Fn::relu;
      (is_forward ? transforms_.outputs : transforms_.inputs).collect(result);
    }
  }

  void compute_filters(const Work& work) const {
    const Operand x = whole(work, inputs_, work.args.inputs[1]);
    const Operand gradient = panel(work, outputs_, work.args.inputs[0]);
    const FilterTransfer sums = filters_of(
        work.part == 0 ? work.args.outputs[0] : work.args.workspace + partial_sums_at(work.part),
        work.panel, work.filters);
    for (int64_t first = work.tiles.begin; first < work.tiles.end; first += step_) {
      const Span now = work.tiles.piece(first, step_);
      transforms_.inputs.spread(patches_of(work, x, now));
      transforms_.outputs.spread(patches_of(work, gradient, now));
      const Span next = work.tiles.piece(now.end, step_);
      const Lookahead ahead{{x.first_touched_by(next), gradient.first_touched_by(next)}};
      routines_.multiply_transposed({x.points, gradient.points, sums.points, sums.rows,
                                     sums.columns, now.size(), first > work.tiles.begin, ahead});
    }
    transforms_.filters.collect(sums);
  }

  void add_partial_sums(const KernelArgs& args) const {
    parallel_for(filters_.group_floats(), 1 << 15, [&](int64_t begin, int64_t end) {
      for (int64_t part = 1; part < division_.parts; ++part) {
        products_.deposit(pointer(args.workspace + partial_sums_at(part)) + begin, 1, end - begin,
                          {pointer(args.outputs[0]), &begin, nullptr, /*accumulate=*/true});
      }
    });
  }

  const WinogradRoutines& routines_ = winograd_routines();
  const ProductRoutines& products_ = product_routines();
  Convolution op_;
  Filters filters_;
  Division division_;
  bool keeps_filters_;
  const WinogradTransforms& transforms_;
  TiledImages inputs_;
  TiledImages outputs_;
  int64_t step_ = 0;
  /// Of one task.
  ScratchLayout scratch_;
  PointBuffer whole_points_;
  PointBuffer panel_points_;
  PointBuffer filter_points_;
  size_t patches_at_ = 0;
  /// Of one part of the tiles.
  ScratchLayout partial_sums_;
  /// Of one panel of the filters, if they are kept.
  ScratchLayout kept_panel_;
};

}  // namespace

bool admits_winograd(const Convolution& op) {
  const Window& window = op.window;
  const int64_t side = window.kernel[1];
  constexpr Window::Extents kOnes{1, 1, 1};
  for (const int axis : {1, 2}) {
    if (window.output[axis] + side - 1 < window.input[axis] + window.pad[axis]) return false;
  }
  return (side == 3 || side == 5) && window.kernel == Window::Extents{1, side, side} &&
         window.stride == kOnes && window.dilate == kOnes && window.input[0] == 1 &&
         window.output[0] == 1 && window.pad[0] == 0 && op.groups == 1;
}

void activate_winograd_result(const Convolution& op, float* result) {
  const Fn fn = op.epilogue.activation;
  if (fn == Fn::identity || fn == Fn::relu) return;
  const int64_t count = op.window.batch * volume(op.window.output) * op.out_channels;
  parallel_for(count, 1 << 13, [&](int64_t begin, int64_t end) {
    product_routines().activate(fn, result + begin, end - begin);
  });
}

std::unique_ptr<Kernel> make_winograd_if_faster(const Convolution& op, bool may_pack_weights) {
  if (!admits_winograd(op)) return nullptr;
  const Division division(op, may_pack_weights);
  const double limit = 0.8 * division.direct_duration;
  // From this depth on, a panel's filters at the points outgrow a core's cache.
  const double spill = op.in_channels >= 128 ? 1.4 : 1;
  if (may_pack_weights && admits_few_tiles(op) &&
      few_tiles_duration(op) < std::min(limit, spill * division.duration)) {
    return make_few_tiles_convolution(op);
  }
  return division.duration < limit ? make_winograd_convolution(op, may_pack_weights) : nullptr;
}

std::unique_ptr<Kernel> make_winograd_convolution(const Convolution& op, bool may_pack_weights) {
  return std::make_unique<WinogradConvolution>(op, may_pack_weights);
}

}  // namespace mx::cpu
