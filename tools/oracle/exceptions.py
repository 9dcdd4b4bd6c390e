"""Where the comparison with MXNet makes an exception. Keys are patterns for a case's title."""

# Cases that are not compared, and the reason.
LEFT_OUT = {
    r"^RNN.*(projection_size|_clip_|use_sequence_length)": "MXNet does this only with cuDNN",
    r"^SequenceReverse.*axis = 1": "MXNet reverses along axis 0 only",
    r"^(Convolution|Deconvolution).*NHWC": "MXNet has no channels-last convolution on the CPU",
    r"^Deconvolution(?!.*pad).*target_shape": "MXNet fails unless `pad` agrees with the target",
    r"^(im2col|col2im).*kernel = 3,": "MXNet does this in two dimensions only",
    r'^Pooling.*"same"': 'MXNet fails on "same" pooling',
    r"^_scatter_set_nd": "MXNet runs it only in place",
    r"^_copyto": "MXNet has no symbol for it",
    r"^_(Plus|Minus|Mul|Div)\(\) on list": "MXNet does not recycle",
    r"^reset_arrays": "MXNet gives no result",
}

# Cases whose gradients are not compared, and the reason.
PREDICTION_ONLY = {
    r"^(_slice_assign|argmax_channel|batch_take)": "MXNet has no gradient for it",
    r"^(khatri_rao|_grad_add)": "MXNet has no gradient for it",
    r"^sort\(\)": "MXNet's gradient fails unless `axis` is given",
    r"^Dropout\(p = 1\)": "MXNet gives NaN when it drops everything",
    r"^Convolution_v1.*dilate = (?!c\(1L, 1L\))": "MXNet's dilated gradient is not the derivative",
    r'^_contrib_box_nms.*in_format = ("\w+"), out_format = (?!\1)': (
        "MXNet's gradient ignores the change of format"
    ),
    r'"selu"': "MXNet's gradient of selu is not the derivative",
    r"^SoftmaxActivation\(\) on c\(.*,.*,": "MXNet's gradient runs along the wrong axis",
}

# Operators without parameters that MXNet runs on arrays alone, and so without gradients.
ARRAYS_ONLY = {"_onehot_encode", "fill_element_0index"}

# Inputs that MXNet refuses to differentiate by. Ours must then have a gradient of zero.
CONSTANT_INPUTS = {
    r"^Embedding": "data",
    r"^(log_)?softm": "length",
    r"^softmax_cross_entropy": "label",
    r"^take": "indices",
}

# Inputs that MXNet takes only as int32.
INTEGER_INPUTS = {
    r"^(log_)?softm": "length",
    r"^batch_take": "indices",
}
