# test_kernels.py
import kernlaw, pytest, torch


def attention(q, k, v, scale, causal):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=scale, is_causal=True, enable_gqa=True)


def test_attention():
    kernlaw.check(
        "attention",
        attention,
        dtype=torch.bfloat16,
        layouts=["contiguous"],
        axes={"d": 64, "n": "16..256/16", "m": "16..256/16"},
        set={"causal": True},
        shapes=[{"batch": 1, "heads": 8, "kv_heads": 2, "n": 128, "m": 128}],
    )
# test_kernels.py, continued
def test_matmul():
    a, b = torch.randn(64, 128), torch.randn(128, 32)
    out = a @ b
    kernlaw.assert_conforms("matmul", out, a, b)

    out[3, 5] += 0.01
    with pytest.raises(kernlaw.Nonconformance, match="wrong cells: 1 of 2048"):
        kernlaw.assert_conforms("matmul", out, a, b)
