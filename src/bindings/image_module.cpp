#include "bindings/encoding.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "io/image/classification.h"
#include "io/image/codec.h"
#include "io/image/detection.h"
#include "io/image/pack.h"

namespace mx::r {
namespace {

template <class Params>
Params as_reader_params(SEXP options, SEXP encoding, const ParamTable& table) {
  Attributes attributes = as_attributes(options, table);
  const std::vector<std::string> names = names_of(options);
  const std::vector<SEXP> values = as_list(options, "...");
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = with_underscores(names[i]);
    const bool is_path = name.compare(0, 5, "path_") == 0 || name == "mean_img";
    if (is_path && values[i] != R_NilValue && !attributes[name].empty()) {
      attributes[name] = as_path(values[i], names[i]);
    }
  }
  Params params;
  table.parse(attributes, &params);
  params.list_encoding = as_encoding(encoding);
  return params;
}

SEXP iterator_over_images(SEXP options, SEXP encoding) {
  return kIteratorHandle.wrap(
      image::make_classification_iterator(as_reader_params<image::ClassificationParams>(
          options, encoding, image::classification_param_table())));
}

SEXP iterator_over_detections(SEXP options, SEXP encoding) {
  return kIteratorHandle.wrap(image::make_detection_iterator(
      as_reader_params<image::DetectionParams>(options, encoding, image::detection_param_table())));
}

/// The defaults, by name.
SEXP image_parameters(SEXP for_detection) {
  const ParamTable& table = as_flag(for_detection, "for_detection")
                                ? image::detection_param_table()
                                : image::classification_param_table();
  Attributes defaults;
  for (const ParamInfo& info : table.infos()) defaults[info.name] = info.default_value;
  return to_r(defaults);
}

SEXP image_formats() { return to_r(image::formats()); }

SEXP images_pack(SEXP arguments) {
  const auto path = [&](const char* name) { return as_path(element(arguments, name), name); };
  const auto flag = [&](const char* name) { return as_flag(element(arguments, name), name); };
  const auto count = [&](const char* name, int64_t min, int64_t max = INT32_MAX) {
    return as_count(element(arguments, name), name, min, max);
  };
  image::PackParams params;
  params.list_path = path("image_lst");
  params.list_encoding = as_encoding(element(arguments, "fileEncoding"));
  if (!as_string(element(arguments, "root"), "root").empty()) params.root = path("root");
  params.records_path = path("output_rec");
  params.index_path = path("output_idx");
  params.label_width = count("label_width", image::kAnyWidth);
  if (params.label_width == 0) params.label_width = image::kAnyWidth;
  params.packs_labels = flag("pack_label") || params.label_width == image::kAnyWidth;
  params.parts = count("nsplit", 1);
  params.part = count("partid", 0, params.parts - 1);
  params.is_unchanged = flag("unchanged");
  constexpr int64_t kChannelsByMode[] = {image::kOwnChannels, 1, 3};
  params.channels = kChannelsByMode[count("color_mode", -1, 1) + 1];
  params.crops_to_square = flag("center_crop");
  params.new_size = count("new_size", -1, static_cast<int64_t>(image::kMaxSide));
  params.inter_method = count("inter_method", 0);
  params.is_png =
      as_choice(element(arguments, "encoding"), "encoding", {".png", ".jpg", ".jpeg"}) == 0;
  params.quality = static_cast<int>(count("quality", 0, 100));
  return to_r(static_cast<double>(image::pack_images(params)));
}

const Module kModule("image", {MX_FUNCTION(iterator_over_images),
                               MX_FUNCTION(iterator_over_detections), MX_FUNCTION(image_parameters),
                               MX_FUNCTION(image_formats), MX_FUNCTION(images_pack)});

}  // namespace
}  // namespace mx::r
