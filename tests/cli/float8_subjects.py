"""A formula that mixes float8_e5m2 with other types, and a C kernel for it."""

SCALE = """\
operation scale(x[rows, n]: float8_e5m2, w[n] in [-4, 4]) -> out[rows, n]: float8_e5m2, total[rows]: float32:
    out[rows, n] = x[rows, n] * w[n]
    total[rows] = sum(n: x[rows, n])
"""

#: STORE runs for each cell i, with its product in y. EPILOGUE runs last.
SCALE_C = """
static int scale(kernlaw_call* call) {
  const kernlaw_tensor *x = kernlaw_get_tensor(call, "x"), *w = kernlaw_get_tensor(call, "w");
  const kernlaw_tensor *out = kernlaw_get_tensor(call, "out"), *total = kernlaw_get_tensor(call, "total");
  if (x->element != KERNLAW_FLOAT8_E5M2) return KERNLAW_FAILED;
  for (int64_t row = 0, i = 0; row < x->shape[0]; ++row) {
    float sum = 0;
    for (int64_t column = 0; column < w->cells; ++column, ++i) {
      const float y = kernlaw_load(x, i) * kernlaw_load(w, column);
      sum += kernlaw_load(x, i);
      STORE;
    }
    kernlaw_store(total, row, sum);
  }
  EPILOGUE;
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_dtypes(subject, KERNLAW_FLOAT32 | KERNLAW_BFLOAT16 | KERNLAW_FLOAT8_E5M2);
  kernlaw_offer(subject, "scale", scale);
}
"""
