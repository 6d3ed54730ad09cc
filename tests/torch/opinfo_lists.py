"""The OpInfos whose every sample has rules, forward and backward."""

NAMES = """
H T __getitem__ __radd__ __rdiv__ __rmatmul__ __rmod__ __rmul__ __rpow__ __rsub__ _chunk_cat
_native_batch_norm_legit _softmax_backward_data _unsafe_masked_index _unsafe_masked_index_put_accumulate abs
acosh add addbmm addcdiv addcmul addmm addmm.decomposed addmv addr alias_copy amax amin aminmax arange
as_strided as_strided_copy asinh atanh atleast_1d atleast_2d atleast_3d baddbmm bfloat16 block_diag bmm
broadcast_tensors broadcast_to cartesian_prod cat ceil chunk clamp clamp_max clamp_min clone column_stack
combinations conj conj_physical constant_pad_nd contiguous copysign corrcoef cos cosh cov cross cumprod
cumsum cumulative_trapezoid deg2rad diag diag_embed diagflat diagonal diagonal_copy diagonal_scatter diff
dist div.floor_rounding div.no_rounding_mode div.trunc_rounding dot double dsplit dstack einsum erf erfc exp
exp2 expand expand_as expand_copy expm1 eye fill flatten fliplr flipud float float_power floor floor_divide
fmax fmin fmod frac full full_like gather gradient half heaviside hsplit hstack hypot index_add index_copy
index_fill index_put index_select inner kron ldexp lerp linalg.cross linalg.diagonal linalg.multi_dot
linalg.vander linalg.vecdot linalg.vector_norm linspace linspace.tensor_overload log log10 log1p log2
log_softmax log_softmax.with_dtype logaddexp logaddexp2 logit logspace logspace.tensor_overload logsumexp mH
mT masked.amax masked.amin masked.cumprod masked.cumsum masked.log_softmax masked.logaddexp masked.logsumexp
masked.mean masked.norm masked.normalize masked.prod masked.softmax masked.softmin masked.std masked.sum
masked.var masked_fill masked_scatter masked_select matmul max.binary max.reduction_no_dim
max.reduction_with_dim max_pool2d_with_indices_backward maximum mean meshgrid.list_of_tensors
meshgrid.variadic_tensors min.binary min.reduction_no_dim min.reduction_with_dim minimum mm movedim mul mv
nan_to_num nanmean nansum narrow narrow_copy native_batch_norm native_dropout_backward native_group_norm
native_layer_norm neg new_full new_ones new_zeros nn.functional.adaptive_avg_pool1d
nn.functional.adaptive_avg_pool2d nn.functional.adaptive_avg_pool3d nn.functional.adaptive_max_pool1d
nn.functional.adaptive_max_pool2d nn.functional.adaptive_max_pool3d nn.functional.alpha_dropout
nn.functional.avg_pool1d nn.functional.avg_pool2d nn.functional.avg_pool3d nn.functional.batch_norm
nn.functional.bilinear nn.functional.binary_cross_entropy nn.functional.binary_cross_entropy_with_logits
nn.functional.celu nn.functional.channel_shuffle nn.functional.conv1d nn.functional.conv2d
nn.functional.conv3d nn.functional.conv_transpose1d nn.functional.conv_transpose2d
nn.functional.conv_transpose3d nn.functional.cosine_embedding_loss nn.functional.cosine_similarity
nn.functional.cross_entropy nn.functional.dropout nn.functional.dropout2d nn.functional.dropout3d
nn.functional.elu nn.functional.embedding nn.functional.feature_alpha_dropout.with_train
nn.functional.feature_alpha_dropout.without_train nn.functional.gaussian_nll_loss nn.functional.gelu
nn.functional.glu nn.functional.group_norm nn.functional.hardshrink nn.functional.hardsigmoid
nn.functional.hardswish nn.functional.hardtanh nn.functional.hinge_embedding_loss nn.functional.huber_loss
nn.functional.instance_norm nn.functional.interpolate.area nn.functional.interpolate.nearest
nn.functional.interpolate.nearest-exact nn.functional.kl_div nn.functional.l1_loss nn.functional.layer_norm
nn.functional.leaky_relu nn.functional.linear nn.functional.linear_cross_entropy
nn.functional.linear_cross_entropy.chunked nn.functional.linear_cross_entropy.chunked_none
nn.functional.local_response_norm nn.functional.logsigmoid nn.functional.margin_ranking_loss
nn.functional.max_pool1d nn.functional.max_pool2d nn.functional.max_pool3d nn.functional.max_unpool1d
nn.functional.max_unpool1d.grad nn.functional.max_unpool2d nn.functional.max_unpool2d.grad
nn.functional.max_unpool3d nn.functional.max_unpool3d.grad nn.functional.mish nn.functional.mse_loss
nn.functional.multilabel_soft_margin_loss nn.functional.nll_loss nn.functional.normalize
nn.functional.pad.circular nn.functional.pad.constant nn.functional.pad.reflect nn.functional.pad.replicate
nn.functional.pad.replicate_negative nn.functional.pairwise_distance nn.functional.pixel_shuffle
nn.functional.pixel_unshuffle nn.functional.poisson_nll_loss nn.functional.prelu nn.functional.relu
nn.functional.relu6 nn.functional.rms_norm nn.functional.selu nn.functional.silu
nn.functional.smooth_l1_loss nn.functional.soft_margin_loss nn.functional.softmin
nn.functional.softmin.with_dtype nn.functional.softplus nn.functional.softshrink nn.functional.softsign
nn.functional.tanhshrink nn.functional.threshold nn.functional.triplet_margin_loss
nn.functional.triplet_margin_with_distance_loss nn.functional.upsample_nearest norm norm.fro norm.inf ones
ones_like outer permute permute_copy positive pow prod put rad2deg ravel real reciprocal remainder renorm
repeat repeat_interleave reshape reshape_as resize_ resize_as_ resolve_conj resolve_neg roll rot90 round
round.decimals_0 round.decimals_3 round.decimals_neg_3 rsqrt rsub scalar_tensor scatter scatter_add
scatter_reduce.sum select select_scatter sgn sigmoid sign sin sinc sinh slice slice_scatter softmax
softmax.with_dtype special.entr special.ndtr special.xlog1py split split.list_args split_with_sizes
split_with_sizes_copy sqrt square squeeze squeeze.multiple squeeze_copy stack std std.unbiased std_mean
std_mean.unbiased sub sum sum_to_size t t_copy take take_along_dim tan tanh tensor_split tensordot tile to
trace transpose transpose_copy trapezoid trapz tril triu true_divide trunc unbind unbind_copy unflatten
unfold unfold_copy unsafe_chunk unsafe_split unsqueeze unsqueeze_copy var var.unbiased var_mean
var_mean.unbiased vdot view view_as view_copy vsplit vstack where xlogy zero_ zeros zeros_like
"""
WITH_RULES = NAMES.split()

#: Most of their samples have a result that is 0 but for rounding, which no interval holds sharply.
CANCELLING = {
    "corrcoef": "a variable's correlation with itself has no gradient",
    "nn.functional.layer_norm": "its samples have rows of one cell",
}
