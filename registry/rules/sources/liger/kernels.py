"""The kernels that Liger's scripts time, by their kernel_name.

Stored digests depend on this table, so an entry may only gain sweeps and defaults. A new sweep
must give the same axes as the first.
"""

from dataclasses import replace

from registry.rules.sources.liger.kernel import Kernel, Sweep

# The newer scripts write the limits of a sweep into its config.
_LIMITS = "bsz seq_len"

_ROWS = (
    Sweep("H", "rows=M hidden=x"),
    Sweep("N", "rows=M hidden=x"),
    Sweep("T", "rows=x hidden=hidden_size", _LIMITS),
    Sweep("BT", "rows=x hidden=hidden_size", _LIMITS),
)
_ELEMENTWISE = Kernel(
    family="softmax", inputs="x[rows,hidden]", outputs="y[rows,hidden]", sweeps=_ROWS
)
_NORM = Kernel(
    family="rmsnorm",
    inputs="x[rows,hidden] weight[hidden]:fp32",  # the scripts never cast this weight
    outputs="y[rows,hidden]",
    sweeps=_ROWS,
    scalars=("eps",),
)
_ROPE = Kernel(
    family="rope",
    inputs="q[1,q_heads,seq,head_dim] k[1,kv_heads,seq,head_dim]",
    outputs="q_out[1,q_heads,seq,head_dim] k_out[1,kv_heads,seq,head_dim]",
    sweeps=(
        Sweep("T", "seq=x hidden=hidden_size q_heads=num_q_heads kv_heads=num_kv_heads"),
        Sweep("H", "seq=seq_len hidden=x q_heads=num_q_heads kv_heads=num_kv_heads"),
        Sweep(
            "T",
            "seq=x hidden=hidden_size q_heads=num_attention_heads kv_heads=num_key_value_heads",
            _LIMITS,
        ),
    ),
    derived={"head_dim": "hidden // q_heads"},
)
_MLP_AXES = "batch=bsz seq=x hidden=hidden_size intermediate=intermediate_size"
_SWIGLU = Kernel(
    family="swiglu",
    inputs="x[batch,seq,hidden] w_gate[intermediate,hidden] w_up[intermediate,hidden] "
    "w_down[hidden,intermediate]",
    outputs="y[batch,seq,hidden]",
    sweeps=(
        Sweep("T", "batch=B seq=x hidden=hidden_size intermediate=intermediate_size"),
        Sweep("T", _MLP_AXES, "seq_len"),
    ),
    settings={"hidden_act": "silu"},
)
_GEGLU = replace(_SWIGLU, family="geglu", settings={"hidden_act": "gelu_pytorch_tanh"})
_MULTI_TOKEN = Kernel(
    family="multi-token-attention",
    inputs="scores[batch,heads_in,seq,seq] weight[heads_out,heads_in,k,k] bias[heads_out]",
    outputs="y[batch,heads_out,seq,seq]",
    sweeps=(Sweep("L", "batch=B heads_in=C_in heads_out=C_out seq=x k=K"),),
    settings={"bias": True, "groups": 1},
)
_BATCH_MEAN = {"reduction": "batchmean"}
_DIVERGENCE = Kernel(
    family="tvd",
    inputs="p[tokens,vocab] q[tokens,vocab]",
    outputs="loss[1]",
    sweeps=(Sweep("V", "tokens=B*T vocab=x"), Sweep("BT", "tokens=x vocab=vocab_size", _LIMITS)),
    dtype="fp32",
)
# In the fused losses, the config's `mode` is "forward" whichever mode was timed.
_FUSED_LINEAR = Kernel(
    family="cross-entropy",
    inputs="x[tokens,hidden] weight[vocab,hidden] target[tokens]:int64",
    outputs="loss[1]",
    sweeps=(
        Sweep("BT", "tokens=x hidden=H vocab=V", "mode"),
        Sweep("BT", "tokens=x hidden=hidden_size vocab=vocab_size", f"{_LIMITS} eps"),
    ),
)
_DISTILLATION = replace(
    _FUSED_LINEAR,
    family="jsd",
    inputs="student_input[tokens,student_hidden] student_weight[vocab,student_hidden] "
    "teacher_input[tokens,hidden] teacher_weight[vocab,hidden] target[tokens]:int64",
    derived={"student_hidden": "hidden // 2"},
    scalars=("weight_hard_loss", "weight_soft_loss", "ignore_index"),
    settings={"bias": False},
)
_PREFERENCE = Kernel(
    family="orpo",
    inputs="x[batch,seq,hidden] weight[vocab,hidden] target[batch,seq]:int64",
    outputs="loss[1]",
    sweeps=(Sweep("B", "batch=x seq=T hidden=H vocab=V", "mode"),),
)


def _tiled(plain: Kernel) -> Kernel:
    settings = plain.settings | {"activation_type": plain.family}
    sweeps = (Sweep("T", _MLP_AXES),)  # in this script, a seq_len would take the place of x
    return replace(
        plain, sweeps=sweeps, scalars=("num_shards",), settings=settings, script="tiled_mlp"
    )


def _grpo(level: str) -> Kernel:
    return replace(
        _PREFERENCE,
        family="grpo",
        inputs="x[batch,seq,hidden] weight[vocab,hidden] selected_token_ids[batch,seq]:int64 "
        "attention_mask[batch,seq]:fp32 advantages[batch] ref_x[batch,seq,hidden]",
        settings={"importance_sampling_level": level},
        script="grpo_loss",
    )


KERNELS = {
    "rms_norm": _NORM,
    "fused_add_rms_norm": replace(
        _NORM,
        inputs="x[rows,hidden] residual[rows,hidden] weight[hidden]:fp32",
        outputs="y[rows,hidden] residual_out[rows,hidden]",
    ),
    "layer_norm": replace(
        _NORM, family="layernorm", inputs="x[rows,hidden] weight[hidden] bias[hidden]"
    ),
    "group_norm": Kernel(
        family="groupnorm",
        inputs="x[batch,channels,hidden] weight[channels] bias[channels]",
        outputs="y[batch,channels,hidden]",
        sweeps=(Sweep("C", "batch=M channels=x hidden=H channels_per_group=channels_per_group"),),
        derived={"groups": "channels // channels_per_group"},
        scalars=("eps",),
    ),
    "softmax": _ELEMENTWISE,
    "relu_squared": replace(_ELEMENTWISE, family="relu-squared"),
    "sparsemax": Kernel(
        family="sparsemax",
        inputs="x[tokens,features]",
        outputs="y[tokens,features]",
        sweeps=(Sweep("V", "tokens=B*T features=x"),),
        settings={"dim": -1},
    ),
    "embedding": Kernel(
        family="embedding",
        inputs="input_ids[batch,seq]:int64 weight[vocab,hidden]",
        outputs="y[batch,seq,hidden]",
        sweeps=(Sweep("V", "batch=B seq=T hidden=D vocab=x"),),
    ),
    "rope": _ROPE,
    "llama4_rope": replace(
        _ROPE,
        inputs="q[1,seq,q_heads,head_dim] k[1,seq,kv_heads,head_dim]",
        outputs="q_out[1,seq,q_heads,head_dim] k_out[1,seq,kv_heads,head_dim]",
    ),
    "swiglu": _SWIGLU,
    "geglu": _GEGLU,
    "tiled_swiglu": _tiled(_SWIGLU),
    "tiled_geglu": _tiled(_GEGLU),
    "megatron_rms_norm": Kernel(
        family="rmsnorm",
        inputs="x[seq,batch,hidden] weight[hidden]",
        outputs="y[seq,batch,hidden]",
        sweeps=(Sweep("H", "seq=S batch=B hidden=x"),),
        constants={"eps": 1e-6},
        dtype="bf16",
        backward_repeats_forward=True,
    ),
    "megatron_swiglu": Kernel(
        family="swiglu",
        inputs="y[seq,batch,ffn_double]",
        outputs="out[seq,batch,ffn]",
        sweeps=(Sweep("ffn_local", "seq=S batch=B ffn=x"),),
        derived={"ffn_double": "ffn * 2"},
        dtype="bf16",
        backward_repeats_forward=True,
    ),
    "megatron_cross_entropy": Kernel(
        family="cross-entropy",
        inputs="logits[seq,batch,vocab] target[seq,batch]:int64",
        outputs="loss[seq,batch]:fp32",
        sweeps=(Sweep("V", "seq=S batch=B vocab=x"),),
        settings={"TP": 1},
        timed_in_loops=True,
        dtype="bf16",
        backward_repeats_forward=True,
    ),
    "fused_moe": Kernel(
        family="moe",
        inputs="x[tokens,hidden] gate_up_proj[experts,intermediate_double,hidden] "
        "down_proj[experts,hidden,intermediate] top_k_index[tokens,k]:int32 "
        "top_k_weights[tokens,k]",
        outputs="y[tokens,hidden]",
        sweeps=(
            Sweep(
                "T", "tokens=x experts=E hidden=H intermediate=intermediate_dim k=K", "sweep_dim"
            ),
            Sweep(
                "E", "tokens=T experts=x hidden=H intermediate=intermediate_dim k=K", "sweep_dim"
            ),
        ),
        derived={"intermediate_double": "intermediate * 2"},
    ),
    "fused_neighborhood_attention": Kernel(
        family="neighborhood-attention",
        inputs="hidden_states[batch,seq,hidden] q_weight[hidden,hidden] k_weight[hidden,hidden] "
        "v_weight[hidden,hidden] out_weight[hidden,hidden] q_bias[hidden] k_bias[hidden] "
        "v_bias[hidden] out_bias[hidden]",
        outputs="y[batch,seq,hidden]",
        sweeps=(
            Sweep(
                "seq_len",
                "batch=batch_size seq=x hidden=hidden_size heads=num_heads "
                "kernel_size=kernel_size dilation=dilation",
            ),
        ),
        derived={"head_dim": "hidden // heads"},
        settings={"bias": True},
    ),
    "multi_token_attention": _MULTI_TOKEN,
    "sparse_multi_token_attention": _MULTI_TOKEN,
    "cross_entropy": replace(
        _DIVERGENCE, family="cross-entropy", inputs="logits[tokens,vocab] target[tokens]:int64"
    ),
    "jsd": replace(
        _DIVERGENCE,
        family="jsd",
        inputs="student_log_probs[tokens,vocab] teacher_log_probs[tokens,vocab]",
    ),
    "kl_div": replace(
        _DIVERGENCE,
        family="kl-divergence",
        inputs="log_probs[tokens,vocab] target_probs[tokens,vocab]",
        settings=_BATCH_MEAN,
        defaults=_BATCH_MEAN,
    ),
    "tvd": replace(_DIVERGENCE, settings=_BATCH_MEAN, defaults=_BATCH_MEAN),
    "fused_linear_cross_entropy": _FUSED_LINEAR,
    "fused_linear_jsd": replace(
        _FUSED_LINEAR,
        family="jsd",
        inputs="student_input[tokens,hidden] student_weight[vocab,hidden] "
        "teacher_input[tokens,hidden] teacher_weight[vocab,hidden]",
        constants={"beta": 0.5},
    ),
    "distill_jsd_loss": _DISTILLATION,
    "distill_cosine_loss": replace(_DISTILLATION, family="cosine-similarity-loss"),
    "fused_linear_orpo_loss": replace(_PREFERENCE, script="orpo_loss"),
    "fused_linear_cpo_loss": replace(_PREFERENCE, family="cpo", script="cpo_loss"),
    "fused_linear_simpo_loss": replace(_PREFERENCE, family="simpo", script="simpo_loss"),
    "kto_loss": replace(
        _PREFERENCE,
        family="kto",
        inputs="x[batch,seq,hidden] ref_x[batch,seq,hidden] weight[vocab,hidden] bias[vocab] "
        "ref_weight[vocab,hidden] ref_bias[vocab] target[batch,seq]:int64 "
        "preference_labels[batch]:bool kl[1]",
        scalars=("beta", "ignore_index"),
        settings={"bias": True},
    ),
    "fused_linear_grpo_loss_token": _grpo("token"),
    "fused_linear_grpo_loss_sequence": _grpo("sequence"),
}


def script_path(kernel: str) -> str:
    return f"benchmark/scripts/benchmark_{KERNELS[kernel].script or kernel}.py"
