/* Offers the kernels of a shared library to `kernlaw check --subject FILE.so`.
 * This is C99 and C++, and there is nothing to link. `kernlaw init c` writes an example.
 *
 * kernlaw owns every struct here. Later releases may add to the ends of kernlaw_call, kernlaw_limits and
 * kernlaw_subject, and change nothing else, so a library that is built today keeps working. */
#ifndef KERNLAW_SUBJECT_H
#define KERNLAW_SUBJECT_H

#include <stdint.h>

#define KERNLAW_PROTOCOL 1
#define KERNLAW_MAX_RANK 8

#ifdef __cplusplus
#define KERNLAW_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define KERNLAW_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- What a kernel is given. All of it lasts until the kernel returns. ---- */

enum {
  KERNLAW_FLOAT32 = 1 << 0,
  KERNLAW_BFLOAT16 = 1 << 1,
  KERNLAW_FLOAT16 = 1 << 2,
  KERNLAW_INT64 = 1 << 3,
  KERNLAW_FLOAT8_E5M2 = 1 << 4,
  KERNLAW_FLOAT8_E4M3FN = 1 << 5,
  KERNLAW_FLOAT8_E4M3FNUZ = 1 << 6,
  KERNLAW_FLOAT8_E5M2FNUZ = 1 << 7,
  KERNLAW_FLOAT8_E8M0FNU = 1 << 8,
  KERNLAW_FLOAT4_E2M1FN = 1 << 9,     /* One value in a byte. */
  KERNLAW_FLOAT4_E2M1FN_X2 = 1 << 10, /* A cell is a byte with two values, the first in its low half. */
  KERNLAW_INT8 = 1 << 11,
  KERNLAW_UINT8 = 1 << 12,
  KERNLAW_INT16 = 1 << 13,
  KERNLAW_INT32 = 1 << 14,
  KERNLAW_BOOL = 1 << 15
};

typedef struct kernlaw_tensor {
  void* data;      /* The cell whose coordinates are all 0. */
  int32_t element; /* KERNLAW_FLOAT32, unless kernlaw_dtypes or a formula asks for another. */
  int32_t rank;
  int64_t cells; /* The product of the extents. */
  int64_t shape[KERNLAW_MAX_RANK];
  int64_t strides[KERNLAW_MAX_RANK]; /* In cells. They may be negative or 0. */
} kernlaw_tensor;

/* A shape, a permutation, ids, or the digits of a number. */
typedef struct kernlaw_list {
  int64_t count;
  const uint64_t* items;
} kernlaw_list;

typedef struct kernlaw_rational {
  double nearest;
  int32_t negative;
  kernlaw_list numerator, denominator; /* 64-bit digits, lowest first. */
} kernlaw_rational;

typedef struct kernlaw_entry {
  kernlaw_list operands; /* Ids. A leaf has none. */
  kernlaw_list recorded_shape;
  const kernlaw_tensor* value;
  const kernlaw_tensor* grad; /* Or null. */
  int64_t saved_count;
  const kernlaw_tensor* saved;
} kernlaw_entry;

/* An entry's id is its position. */
typedef struct kernlaw_tape {
  int64_t count;
  const kernlaw_entry* entries;
} kernlaw_tape;

enum { KERNLAW_TENSOR = 1, KERNLAW_INDEX, KERNLAW_SCALAR, KERNLAW_LIST, KERNLAW_RATIONAL, KERNLAW_TAPE };

/* Use it through the functions below. */
typedef struct kernlaw_call {
  const void* (*get)(struct kernlaw_call*, const char* name, int type);
  const kernlaw_tensor* (*result)(struct kernlaw_call*, int64_t which, int rank, const int64_t* shape);
} kernlaw_call;

/* Arguments, by name. A wrong name or type fails the call.
 * Results are tensors too: "out"; or "ga" and "gb"; or "step_size" and "epsilon". They are of the right
 * shape, or on an invalid call of shape [0]; and contiguous, unless kernlaw_out_layouts says otherwise. */
static inline const kernlaw_tensor* kernlaw_get_tensor(kernlaw_call* call, const char* name) {
  return (const kernlaw_tensor*)call->get(call, name, KERNLAW_TENSOR);
}
/* An axis, a position, a count or a flag: from 0 to 2^32 - 1. */
static inline int64_t kernlaw_get_index(kernlaw_call* call, const char* name) {
  return *(const int64_t*)call->get(call, name, KERNLAW_INDEX);
}
static inline float kernlaw_get_scalar(kernlaw_call* call, const char* name) {
  return *(const float*)call->get(call, name, KERNLAW_SCALAR);
}
static inline kernlaw_list kernlaw_get_list(kernlaw_call* call, const char* name) {
  return *(const kernlaw_list*)call->get(call, name, KERNLAW_LIST);
}
static inline kernlaw_rational kernlaw_get_rational(kernlaw_call* call, const char* name) {
  return *(const kernlaw_rational*)call->get(call, name, KERNLAW_RATIONAL);
}
static inline kernlaw_tape kernlaw_get_tape(kernlaw_call* call, const char* name) {
  return *(const kernlaw_tape*)call->get(call, name, KERNLAW_TAPE);
}

/* For a kernel that works out a result's shape, and wants that checked. Gives result number `which` to fill,
 * or null if the shape is wrong: then write nothing and return KERNLAW_DONE.
 * With a tape, `which` is the id of an entry whose value changes shape, and this gives the new value. */
static inline const kernlaw_tensor* kernlaw_result(kernlaw_call* call, int64_t which, int rank,
                                                   const int64_t* shape) {
  return call->result(call, which, rank, shape);
}

/* ---- Cells, by a row-major position below tensor->cells, in any layout. ---- */

typedef struct kernlaw_format {
  uint32_t bits, exponent_bits, fraction_bits; /* An integer has no exponent bits. */
  uint32_t is_signed, bias;
  uint32_t largest, nan; /* Their codes. Only a type with an infinity has any between the two. */
} kernlaw_format;

static inline kernlaw_format kernlaw_format_of(const kernlaw_tensor* tensor) {
  /* In the order of the types' codes. */
  static const kernlaw_format formats[] = {{32, 8, 23, 1, 127, 0x7f7fffff, 0x7fc00000},
                                           {16, 8, 7, 1, 127, 0x7f7f, 0x7fc0},
                                           {16, 5, 10, 1, 15, 0x7bff, 0x7e00},
                                           {64, 0, 0, 1, 0, 0, 0},
                                           {8, 5, 2, 1, 15, 0x7b, 0x7e},
                                           {8, 4, 3, 1, 7, 0x7e, 0x7f},
                                           {8, 4, 3, 1, 8, 0x7f, 0x80},
                                           {8, 5, 2, 1, 16, 0x7f, 0x80},
                                           {8, 8, 0, 0, 127, 0xfe, 0xff},
                                           {8, 2, 1, 1, 1, 7, 7},
                                           {8, 0, 0, 0, 0, 0, 0},
                                           {8, 0, 0, 1, 0, 0, 0},
                                           {8, 0, 0, 0, 0, 0, 0},
                                           {16, 0, 0, 1, 0, 0, 0},
                                           {32, 0, 0, 1, 0, 0, 0},
                                           {8, 0, 0, 0, 0, 0, 0}};
  return formats[__builtin_ctz((uint32_t)tensor->element | KERNLAW_BOOL)];
}

/* A float, an integer, or the uint16_t or uint8_t that holds the bits of a narrower float. */
static inline void* kernlaw_cell(const kernlaw_tensor* tensor, int64_t position) {
  int64_t offset = 0;
  for (int axis = tensor->rank - 1; axis >= 0; --axis) {
    offset += position % tensor->shape[axis] * tensor->strides[axis];
    position /= tensor->shape[axis];
  }
  return (char*)tensor->data + offset * (int64_t)(kernlaw_format_of(tensor).bits / 8);
}

/* Only for a float32 tensor. */
static inline float* kernlaw_f32(const kernlaw_tensor* tensor, int64_t position) {
  return (float*)kernlaw_cell(tensor, position);
}

/* Only for a tensor of integers, of any width. */
static inline int64_t kernlaw_i64(const kernlaw_tensor* tensor, int64_t position) {
  const kernlaw_format format = kernlaw_format_of(tensor);
  const void* cell = kernlaw_cell(tensor, position);
  if (format.bits == 64) return *(const int64_t*)cell;
  if (format.bits == 32) return *(const int32_t*)cell;
  if (format.bits == 16) return *(const int16_t*)cell;
  const int64_t byte = *(const uint8_t*)cell;
  return format.is_signed && byte > 127 ? byte - 256 : byte;
}

/* The exact value of a narrow float's bits. None of these functions heeds the floating-point mode. */
static inline float kernlaw_decode(kernlaw_format format, uint32_t bits) {
  const uint32_t sign = 1U << (format.exponent_bits + format.fraction_bits), size = bits & (sign - 1);
  const uint32_t shift = 23 - format.fraction_bits, rebias = (127 - format.bias) << 23;
  uint32_t word = (size << shift) + rebias;
  float value;
  if (size > format.largest || (format.nan == sign && bits == sign)) {
    word = format.nan > format.largest + 1 ? 0x7f800000 | size << shift : 0x7fc00000;
  } else if (size >> format.fraction_bits == 0 &&
             rebias != 0) { /* A subnormal, which is normal in float32. */
    word = rebias + ((1 - format.fraction_bits) << 23);
    __builtin_memcpy(&value, &word, sizeof value);
    value *= (float)(int32_t)size;
    __builtin_memcpy(&word, &value, sizeof word);
  } else if (!format.is_signed && size == 0) {
    word = 0x00400000; /* 2^-127 */
  }
  if (bits & sign) word |= 0x80000000;
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

/* The reverse: to nearest, ties to even. A type with no infinity saturates, and one with no sign drops it. */
static inline uint32_t kernlaw_encode(kernlaw_format format, float value) {
  uint32_t word, bits;
  __builtin_memcpy(&word, &value, sizeof word);
  const uint32_t sign = 1U << (format.exponent_bits + format.fraction_bits);
  const uint32_t is_ieee = format.nan > format.largest + 1, rebias = 127 - format.bias;
  const uint32_t exponent = word >> 23 & 0xff;
  uint32_t size = word & 0x7fffffff, dropped = 23 - format.fraction_bits;
  if (size > 0x7f800000) {
    const uint32_t payload = (size & 0x7fffff) >> dropped;
    bits = is_ieee && payload ? (format.largest + 1) | payload : format.nan;
  } else {
    if (exponent > rebias || rebias == 0) {
      size -= rebias << 23;
    } else { /* It is subnormal there, and keeps fewer bits. */
      size = (size & 0x7fffff) | 0x800000;
      dropped += rebias + 1 - exponent;
      if (dropped > 25) dropped = 25;
    }
    /* With no fraction, the last bit is the leading one, so a tie goes up. */
    const uint32_t is_odd = format.fraction_bits ? size >> dropped & 1 : exponent != 0;
    bits = (size + (1U << (dropped - 1)) - 1 + is_odd) >> dropped;
    if (bits > format.largest) bits = format.largest + is_ieee;
  }
  const int has_sign = word >> 31 && format.is_signed && (bits != 0 || format.nan != sign);
  return has_sign ? bits | sign : bits;
}

/* The value of a cell of any type. A pair of 4-bit floats gives its byte. */
static inline float kernlaw_load(const kernlaw_tensor* tensor, int64_t position) {
  const kernlaw_format format = kernlaw_format_of(tensor);
  const void* cell = kernlaw_cell(tensor, position);
  if (format.exponent_bits == 0) return (float)kernlaw_i64(tensor, position);
  if (format.bits == 32) return *(const float*)cell;
  return kernlaw_decode(format, format.bits == 16 ? *(const uint16_t*)cell : *(const uint8_t*)cell);
}

/* Rounds to the tensor's type: to nearest, ties to even. A loaded cell is stored with all its bits.
 * An integer must be in its type's range. */
static inline void kernlaw_store(const kernlaw_tensor* tensor, int64_t position, float value) {
  const kernlaw_format format = kernlaw_format_of(tensor);
  void* cell = kernlaw_cell(tensor, position);
  int64_t bits = 0;
  if (format.exponent_bits == 0) {
    const float size = value < 0 ? -value : value;
    bits = size < 9e18F ? (int64_t)size : 0;
    const float rest = size - (float)bits;
    bits += rest > 0.5F || (rest >= 0.5F && bits % 2 == 1);
    if (value < 0) bits = -bits;
  } else if (format.bits == 32) {
    __builtin_memcpy(&bits, &value, sizeof value);
  } else {
    bits = kernlaw_encode(format, value);
  }
  __builtin_memcpy(cell, &bits, format.bits / 8); /* Cells are little-endian. */
}

/* ---- What a kernel returns. Whatever it prints is shown with a failure. ---- */

enum {
  KERNLAW_DONE = 0,
  KERNLAW_REFUSED = -1,  /* The call is invalid. */
  KERNLAW_DECLINED = -2, /* The case is counted and not judged. */
  KERNLAW_FAILED = -3,
  /* Refusals that name their kind. */
  KERNLAW_AXIS_OUT_OF_BOUNDS = 1,
  KERNLAW_STEP_NOT_POSITIVE,
  KERNLAW_OUT_OF_RANGE,
  KERNLAW_INCOMPATIBLE_BROADCAST,
  KERNLAW_SHAPE_MISMATCH,
  KERNLAW_NOT_A_PERMUTATION,
  KERNLAW_UNKNOWN_NODE,
  KERNLAW_NOT_LEAF,
  KERNLAW_INVALID_LEARNING_RATE,
  KERNLAW_INVALID_ARGUMENT
};

typedef int (*kernlaw_kernel)(kernlaw_call*);

/* ---- What a library offers. ---- */

enum {
  KERNLAW_CONTIGUOUS = 0, /* Always taken. */
  KERNLAW_OFFSET = 1,
  KERNLAW_PERMUTED = 2,
  KERNLAW_STEPPED = 4,
  KERNLAW_REVERSED = 8,
  KERNLAW_BROADCAST = 16,
  KERNLAW_ALIASED = 32,
  KERNLAW_PADDED = 64 /* Stepped, but the innermost stride is 1. With an alignment, every row is aligned. */
};

enum { KERNLAW_EVERY_AXIS = INT32_MIN };

/* The calls that a kernel takes. It starts as all of them. */
typedef struct kernlaw_limits {
  void (*multiple_of)(struct kernlaw_limits*, int64_t factor, const char* argument, int32_t axis);
  uint32_t layouts;               /* The layouts above, joined with |. */
  uint32_t ranks;                 /* Bit r is set if the first tensor argument may have rank r. */
  int32_t validates;              /* 0 for a raw kernel, which gets only valid calls. */
  int32_t same_shape;             /* 1 if all tensor arguments must have one shape. */
  int64_t min_extent, max_extent; /* Of every tensor argument. */
  int64_t alignment; /* In bytes, of each tensor's data: a power of two up to 256. 1 is a cell's own. */
  /* The functions below set these. */
  void (*axis)(struct kernlaw_limits*, const char* axis, int64_t least, int64_t most, int64_t factor);
  int64_t out_layouts;
  int64_t max_index;
} kernlaw_limits;

/* Use it through the functions below. */
typedef struct kernlaw_subject {
  kernlaw_limits* (*offer)(struct kernlaw_subject*, const char* operation, kernlaw_kernel kernel);
  void (*detail)(struct kernlaw_subject*, const char* key, const char* value);
  void (*cannot_start)(struct kernlaw_subject*, const char* why);
  uint32_t dtypes;
} kernlaw_subject;

/* Gives the kernel's limits, which may be narrowed until the entry point returns. */
static inline kernlaw_limits* kernlaw_offer(kernlaw_subject* subject, const char* operation,
                                            kernlaw_kernel kernel) {
  return subject->offer(subject, operation, kernel);
}
/* The extent at `axis` (from the end if negative) of `argument` (every tensor if null) is a multiple. */
static inline void kernlaw_multiple_of(kernlaw_limits* limits, int64_t factor, const char* argument,
                                       int32_t axis) {
  limits->multiple_of(limits, factor, argument, axis);
}
/* The extents of an axis are the multiples of `factor` from `least` to `most`. The axis has its name in the
 * signature, or where the rank varies its place in the first tensor: "0", "-1". A later call replaces this.
 */
static inline void kernlaw_axis(kernlaw_limits* limits, const char* axis, int64_t least, int64_t most,
                                int64_t factor) {
  limits->axis(limits, axis, least, most, factor);
}
/* Results may come in these layouts too, joined with |: any but broadcast. An aliased result lies in an
 * input. */
static inline void kernlaw_out_layouts(kernlaw_limits* limits, uint32_t layouts) {
  limits->out_layouts = layouts;
}
/* The largest position, step or count that the kernel takes. */
static inline void kernlaw_max_index(kernlaw_limits* limits, int64_t most) { limits->max_index = most; }
/* The types that every kernel of the library takes, joined with |. They are the default of --dtype. */
static inline void kernlaw_dtypes(kernlaw_subject* subject, uint32_t dtypes) { subject->dtypes = dtypes; }
/* Something for the report to record, such as a version. It must be the same at every start. */
static inline void kernlaw_detail(kernlaw_subject* subject, const char* key, const char* value) {
  subject->detail(subject, key, value);
}
/* Ends the check with exit status 2 and this cause, once the entry point returns. */
static inline void kernlaw_cannot_start(kernlaw_subject* subject, const char* why) {
  subject->cannot_start(subject, why);
}

#ifdef __cplusplus
}
#endif

/* Begins the entry point, which a library has once:
 *   KERNLAW_SUBJECT(subject) { kernlaw_offer(subject, "add", add); } */
#define KERNLAW_SUBJECT(subject)                                                 \
  KERNLAW_EXPORT int kernlaw_subject_protocol(void);                             \
  KERNLAW_EXPORT void kernlaw_subject_open(kernlaw_subject*);                    \
  KERNLAW_EXPORT int kernlaw_subject_protocol(void) { return KERNLAW_PROTOCOL; } \
  KERNLAW_EXPORT void kernlaw_subject_open(kernlaw_subject* subject)

#endif
