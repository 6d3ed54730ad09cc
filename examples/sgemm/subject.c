/* A packed, blocked sgemm in the style of BLIS, offered as kernlaw's `bmm`:
 *
 *   cc -O3 -march=native -shared -fPIC -I subjects/include examples/sgemm/subject.c -o sgemm.so
 *   kernlaw check --subject sgemm.so --allow common
 *
 * It needs `reorder`, since each panel of k is summed by itself, and `fma` if the compiler fuses. */
#include <kernlaw/subject.h>

enum {
  MR = 6, /* An MR x NR tile of C stays in registers, */
  NR = 16,
  KC = 256,  /* a KC x NR panel of B in the first cache, */
  MC = 144,  /* an MC x KC block of A in the second, */
  NC = 1024, /* and a KC x NC block of B in the third. */
};

/* Strides are in cells, and may be negative or 0. */
typedef struct {
  float* data;
  int64_t row_stride, column_stride;
} matrix;

/* A process makes one call at a time. With threads, each would need its own. */
static float packed_a[MC * KC];
static float packed_b[KC * NC];

static int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

static float* at(matrix x, int64_t row, int64_t column) {
  return x.data + row * x.row_stride + column * x.column_stride;
}

/* The part of x that starts at that cell. */
static matrix from(matrix x, int64_t row, int64_t column) {
  x.data = at(x, row, column);
  return x;
}

/* Panels of MR rows, each column after column. Zeros fill the last, so the micro-kernel meets no edge. */
static void pack_a(matrix a, int64_t mc, int64_t kc) {
  float* to = packed_a;
  for (int64_t ir = 0; ir < mc; ir += MR) {
    for (int64_t p = 0; p < kc; ++p) {
      for (int64_t i = ir; i < ir + MR; ++i) *to++ = i < mc ? *at(a, i, p) : 0;
    }
  }
}

/* Panels of NR columns, each row after row, and filled likewise. */
static void pack_b(matrix b, int64_t kc, int64_t nc) {
  float* to = packed_b;
  for (int64_t jr = 0; jr < nc; jr += NR) {
    for (int64_t p = 0; p < kc; ++p) {
      for (int64_t j = jr; j < jr + NR; ++j) *to++ = j < nc ? *at(b, p, j) : 0;
    }
  }
}

/* A panel of A times a panel of B. The compiler unrolls the rows, and makes vectors of each. */
static void micro_kernel(int64_t kc, const float* restrict a, const float* restrict b, float tile[MR][NR]) {
  float sums[MR][NR] = {{0}};
  for (int64_t p = 0; p < kc; ++p, a += MR, b += NR) {
    for (int j = 0; j < NR; ++j) {
      for (int i = 0; i < MR; ++i) sums[i][j] += a[i] * b[j];
    }
  }
  for (int i = 0; i < MR; ++i) {
    for (int j = 0; j < NR; ++j) tile[i][j] = sums[i][j];
  }
}

/* Unless it accumulates it never reads C, which may hold anything. */
static void store(matrix c, float tile[MR][NR], int64_t mr, int64_t nr, int accumulate) {
  for (int64_t i = 0; i < mr; ++i) {
    for (int64_t j = 0; j < nr; ++j) *at(c, i, j) = accumulate ? *at(c, i, j) + tile[i][j] : tile[i][j];
  }
}

/* The packed blocks' product, tile by tile. */
static void macro_kernel(matrix c, int64_t mc, int64_t nc, int64_t kc, int accumulate) {
  for (int64_t jr = 0; jr < nc; jr += NR) {
    for (int64_t ir = 0; ir < mc; ir += MR) {
      const int64_t mr = min(MR, mc - ir);
      const int64_t nr = min(NR, nc - jr);
      float tile[MR][NR];
      micro_kernel(kc, packed_a + ir * kc, packed_b + jr * kc, tile);
      if (mr == MR && nr == NR) {
        store(from(c, ir, jr), tile, MR, NR, accumulate); /* Constant bounds make the usual case quick. */
      } else {
        store(from(c, ir, jr), tile, mr, nr, accumulate);
      }
    }
  }
}

static void clear(matrix c, int64_t m, int64_t n) {
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) *at(c, i, j) = 0;
  }
}

/* C[m, n] = A[m, k] B[k, n]. */
void sgemm(int64_t m, int64_t n, int64_t k, matrix a, matrix b, matrix c) {
  if (k == 0) clear(c, m, n);
  for (int64_t jc = 0; jc < n; jc += NC) {
    const int64_t nc = min(NC, n - jc);
    for (int64_t pc = 0; pc < k; pc += KC) {
      const int64_t kc = min(KC, k - pc);
      pack_b(from(b, pc, jc), kc, nc);
      for (int64_t ic = 0; ic < m; ic += MC) {
        const int64_t mc = min(MC, m - ic);
        pack_a(from(a, ic, pc), mc, kc);
        macro_kernel(from(c, ic, jc), mc, nc, kc, pc > 0);
      }
    }
  }
}

/* ---- The subject. ---- */

static matrix matrix_of(const kernlaw_tensor* tensor, int64_t batch) {
  return (matrix){(float*)tensor->data + batch * tensor->strides[0], tensor->strides[1], tensor->strides[2]};
}

static int bmm(kernlaw_call* call) {
  const kernlaw_tensor* x = kernlaw_get_tensor(call, "x");
  const kernlaw_tensor* y = kernlaw_get_tensor(call, "y");
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  if (out->cells == 0) return KERNLAW_DONE; /* Its other extents may be huge. */
  for (int64_t i = 0; i < out->shape[0]; ++i)
    sgemm(out->shape[1], out->shape[2], x->shape[2], matrix_of(x, i), matrix_of(y, i), matrix_of(out, i));
  return KERNLAW_DONE;
}

KERNLAW_SUBJECT(subject) {
  kernlaw_limits* limits = kernlaw_offer(subject, "bmm", bmm);
  limits->validates = 0;
}
