"""The networks that zoo.py exports."""

from typing import Any

import gluoncv
import gluonnlp
import mxnet as mx

# Networks that are run, and the shape of their input. An R-CNN takes one image at a time. Those
# with a feature pyramid cannot be compared: MXNet sums memory that its ROIAlign never wrote.
RUN = {
    "ssd_512_mobilenet1.0_voc": (2, 3, 192, 256),
    "yolo3_mobilenet1.0_voc": (2, 3, 192, 256),
    "center_net_resnet18_v1b_voc": (2, 3, 128, 160),
    "faster_rcnn_resnet50_v1b_voc": (1, 3, 96, 128),
    "psp_resnet50_ade": (2, 3, 80, 80),
    "deeplab_resnet50_ade": (2, 3, 80, 80),
    "simple_pose_resnet18_v1b": (2, 3, 128, 96),
}

# Networks whose shapes alone are compared, by the side of their square input.
MEASURED = {
    32: "cifar_wideresnet16_10",
    224: """alexnet darknet53 densenet121 dla34 googlenet hrnet_w18_small_v1_c mobilenet1.0
        mobilenetv2_1.0 mobilenetv3_large nasnet_4_1056 residualattentionnet56 resnest14 resnet18_v1
        resnet50_v1d resnet50_v2 resnext50_32x4d se_resnext50_32x4d senet_154 shufflenet_v1
        shufflenet_v2 squeezenet1.1 vgg11_bn xception""",
    256: """alpha_pose_resnet101_v1b_coco mobile_pose_mobilenet1.0 mobile_pose_mobilenetv3_small""",
    299: "inceptionv3",
    300: "ssd_300_mobilenet0.25_coco ssd_300_vgg16_atrous_voc",
    416: "yolo3_darknet53_coco",
    480: """danet_resnet50_citys deeplab_resnest50_ade deeplab_v3b_plus_wideresnet_citys
        fcn_resnet50_ade hrnet_w18_small_v1_s icnet_resnet50_citys""",
    512: "center_net_dla34_voc ssd_512_resnet50_v1_voc",
    600: """faster_rcnn_fpn_resnet50_v1b_coco faster_rcnn_fpn_syncbn_resnest50_coco
        mask_rcnn_fpn_resnet18_v1b_coco mask_rcnn_resnet18_v1b_coco""",
}


def vision_network(name: str, side: int) -> mx.gluon.HybridBlock:
    """Classifiers have no base, and refuse to be told about one."""
    options: dict[str, Any] = {}
    if any(part in name for part in ("_voc", "_coco", "_ade", "_citys", "_pose")):
        options["pretrained_base"] = False
    if name.endswith("_ade"):
        options["crop_size"] = side
    return gluoncv.model_zoo.get_model(name, pretrained=False, **options)


def bert(words: int) -> mx.gluon.HybridBlock:
    vocabulary = gluonnlp.vocab.BERTVocab(gluonnlp.data.count_tokens(map(str, range(words))))
    return gluonnlp.model.get_model(
        "bert_12_768_12", vocab=vocabulary, pretrained=False, use_decoder=False
    )[0]


def multibox_detector(classes: int, is_for_training: bool) -> mx.sym.Symbol:
    """An SSD on the MultiBox operators, as SageMaker's is, over a small body."""
    x = mx.sym.var("data")
    logits: list[mx.sym.Symbol] = []
    offsets: list[mx.sym.Symbol] = []
    anchors = []
    for level, size in enumerate((0.1, 0.2, 0.4, 0.6)):
        stride = (4, 4) if level == 0 else (2, 2)
        x = mx.sym.relu(
            mx.sym.Convolution(x, kernel=(5, 5), stride=stride, pad=(2, 2), num_filter=32)
        )
        for predictions, count in ((logits, classes + 1), (offsets, 4)):
            y = mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=4 * count)
            predictions.append(y.transpose((0, 2, 3, 1)).flatten())
        anchors.append(
            mx.sym.contrib.MultiBoxPrior(x, sizes=(size, size * 1.4), ratios=(1, 2, 0.5))
        )
    logit = mx.sym.concat(*logits).reshape((0, -1, classes + 1)).transpose((0, 2, 1))
    offset, anchor = mx.sym.concat(*offsets), mx.sym.concat(*anchors)

    def detect(probability: mx.sym.Symbol) -> mx.sym.Symbol:
        return mx.sym.contrib.MultiBoxDetection(
            probability, offset, anchor, nms_threshold=0.45, nms_topk=400
        )

    if not is_for_training:
        return detect(mx.sym.softmax(logit, axis=1))
    wanted, mask, label = mx.sym.contrib.MultiBoxTarget(
        anchor, mx.sym.var("label"), logit, negative_mining_ratio=3
    )
    probability = mx.sym.SoftmaxOutput(
        logit, label, use_ignore=True, multi_output=True, normalization="valid"
    )
    error = mx.sym.smooth_l1(mask * (offset - wanted), scalar=1)
    watched = [mx.sym.MakeLoss(y, grad_scale=0) for y in (label, detect(probability))]
    return mx.sym.Group([probability, mx.sym.MakeLoss(error, normalization="valid"), *watched])
