// The fixed part of a C program that `kernlaw export` writes. It treats a subject as kernlaw's host does.
// The program has a copy of kernlaw/subject.h before this text, and the case after it.
#ifndef KERNLAW_SUBJECT_H
#include <kernlaw/subject.h>
#endif

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SPARE_BYTES = 1 << 22 };  // Past the buffer, so that a far stray write harms nothing.

// How a dtype encodes its values. A word is the bits of a cell. A result holds the poison before the call.
typedef struct {
  const char* name;
  int code, size, is_signed, exponent_bits, fraction_bits, bias;  // An integer has no exponent bits.
  uint32_t largest, least_nan, poison;
} format;

// Words in row-major order: pairs of a word and how often it repeats, or lines of base64 from zlib, or none.
typedef struct {
  const int64_t (*runs)[2];
  const char* const* packed;
} word_list;

typedef struct {
  const char* name;
  const format* dtype;
  int writable;
  kernlaw_tensor* tensor;
  int64_t first;  // In cells from the start of the buffer.
  word_list words;
  int claimed;  // Whether the kernel asked for it by kernlaw_result.
} view;

typedef struct {
  const char* name;
  int type;
  const void* value;
} argument;

// A call's tensors lie in one buffer of guard words. The views are the inputs, and then the results.
typedef struct {
  const char* operation;
  const format* narrowest;
  int segment_count;             // If there are several, what lies between them must not be touched.
  const int64_t (*segments)[2];  // The live parts of the buffer: each one's first 32-bit word and its count.
  word_list guards;              // The words of those parts, without the tensors.
  view* views;
  int inputs, results;
  const argument* arguments;
  kernlaw_kernel kernel;
} step;

// What one output must be. Among the other words that pass, a NaN stands for any NaN.
typedef struct {
  const view* at;
  word_list words;
  const int64_t (*also)[3];  // A position and a range of other words that pass. Position -1 ends the list.
  word_list second;          // For each cell, another word that passes, or the poison.
  word_list rejected;        // If only the cells in `also` have ranges: each rejected word, or the poison.
  int must_claim, input_holds_poison;
  // For the accuracy law, in place of `also`: the true values as float32, whether each cell must be finite,
  // and the limits on the error's root mean square, largest cell and gain.
  word_list truth, must_be_finite;
  double most[3];
} answer;

typedef struct {
  const char *library, *failure;
  const format* dtype;
  int64_t buffer_bytes;
  step *first, *judged;
  const char* verdict;
  const int* refusals;  // If there are any, the call must be refused, with one of these kinds or with none.
  int may_refuse;
  const answer* answers;
} stored_case;

extern const stored_case kernlaw_case;
static const stored_case* const the_case = &kernlaw_case;

static char* buffer;
static const step* current;
static int wrong, in_kernel;
static long long unjudged;

static void complain(const char* text, ...) {
  if (current != the_case->judged) return;
  va_list values;
  va_start(values, text);
  vprintf(text, values);
  va_end(values);
  wrong = 1;
}

static void give_up(const char* what, const char* detail) {
  fprintf(stderr, "%s%s\n", what, detail);
  exit(2);
}

static void* allocate(size_t bytes) {
  void* block = calloc(bytes + 1, 1);
  if (!block) give_up("out of memory", "");
  return block;
}

static void unpack(const char* const* lines, uint32_t* words, unsigned long size) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  int (*uncompress)(void*, unsigned long*, const void*, unsigned long);
  void* zlib = dlopen("libz.so.1", RTLD_NOW);
  void* entry = zlib ? dlsym(zlib, "uncompress") : NULL;
  if (!entry) give_up("this program needs zlib: ", dlerror());
  memcpy(&uncompress, &entry, sizeof entry);
  unsigned long length = 0, bits = 0, held = 0;
  for (const char* const* line = lines; *line; ++line) length += strlen(*line);
  unsigned char* bytes = allocate(length);
  for (length = 0; *lines; ++lines) {
    for (const char* letter = *lines; *letter && *letter != '='; ++letter) {
      bits = bits << 6 | (unsigned long)(strchr(digits, *letter) - digits);
      held += 6;
      if (held >= 8) bytes[length++] = (unsigned char)(bits >> (held -= 8));
    }
  }
  if (uncompress(words, &size, bytes, length)) give_up("the packed cells are damaged", "");
  free(bytes);
}

// The caller frees them.
static uint32_t* words_of(word_list given, int64_t count) {
  if (!given.runs && !given.packed) return NULL;
  uint32_t* words = allocate(count * sizeof *words);
  if (given.packed) unpack(given.packed, words, count * sizeof *words);
  for (int64_t position = 0; given.runs && position < count; ++given.runs)
    for (int64_t i = 0; i < (*given.runs)[1]; ++i) words[position++] = (uint32_t)(*given.runs)[0];
  return words;
}

// Cells are little-endian. A word has 32 bits at most, so an int64's sign is extended.
static void set_word(void* cell, const format* dtype, uint32_t word) {
  const int64_t wide = (int32_t)word;
  memcpy(cell, &wide, dtype->size);
}

static uint32_t word_at(const void* cell, const format* dtype) {
  int64_t wide = 0;
  memcpy(&wide, cell, dtype->size);
  return dtype->size == 8 && wide != (int32_t)wide ? dtype->poison : (uint32_t)wide;
}

static uint32_t magnitude(uint32_t word, const format* dtype) {
  return word & ((1U << (dtype->exponent_bits + dtype->fraction_bits)) - 1);
}

// In some types NaN has the code of -0.
static int is_nan(uint32_t word, const format* dtype) {
  return dtype->exponent_bits && (word == dtype->least_nan || magnitude(word, dtype) >= dtype->least_nan);
}

static double value_of(uint32_t word, const format* dtype) {
  const int unused = dtype->size < 4 ? 32 - 8 * dtype->size : 0;
  if (!dtype->exponent_bits) return dtype->is_signed ? (double)((int32_t)(word << unused) >> unused) : word;
  const uint32_t size = magnitude(word, dtype), field = size >> dtype->fraction_bits;
  const int exponent = field || !dtype->fraction_bits ? (int)field : 1;
  const uint32_t significand = size - ((uint32_t)(exponent - 1) << dtype->fraction_bits);
  double value = ldexp(significand, exponent - dtype->bias - dtype->fraction_bits);
  if (size > dtype->largest) value = INFINITY;
  if (is_nan(word, dtype)) value = NAN;
  return word == size ? value : -value;
}

static void print_word(const char* before, uint32_t word, const format* dtype) {
  complain("%s%.9g (0x%0*x)", before, value_of(word, dtype), dtype->size < 4 ? 2 * dtype->size : 8, word);
}

static void print_list(const char* before, int count, const int64_t* items) {
  complain("%s[", before);
  for (int i = 0; i < count; ++i) complain(i ? ", %lld" : "%lld", (long long)items[i]);
  complain("]");
}

static const void* get(kernlaw_call* call, const char* name, int type) {
  (void)call;
  for (const argument* a = current->arguments; a->name; ++a)
    if (name && strcmp(a->name, name) == 0 && a->type == type) return a->value;
  printf("the kernel asked for %s, and there is no argument of that name and type\n", name ? name : "null");
  exit(1);
}

static const kernlaw_tensor* result(kernlaw_call* call, int64_t which, int rank, const int64_t* shape) {
  (void)call;
  if (which < 0 || which >= current->results) {
    complain("there is no result %lld\n", (long long)which);
    return NULL;
  }
  view* out = &current->views[current->inputs + which];
  int fits = rank == out->tensor->rank;
  for (int axis = 0; fits && axis < rank; ++axis) fits = shape[axis] == out->tensor->shape[axis];
  out->claimed = 1;
  if (fits) return out->tensor;
  if (the_case->refusals[0]) return NULL;
  complain("%s", out->name);
  print_list(" has shape ", rank, shape);
  print_list(", and should have ", out->tensor->rank, out->tensor->shape);
  complain("\n");
  return NULL;
}

static char* new_buffer(void) {
  void* pages = mmap(NULL, the_case->buffer_bytes + SPARE_BYTES, PROT_NONE, MAP_PRIVATE,
                     open("/dev/zero", O_RDONLY), 0);
  if (pages == MAP_FAILED) give_up("cannot map the buffer: ", strerror(errno));
  return pages;
}

static void protect(char* pages, int64_t first, int64_t bytes, int access) {
  const int64_t before = first % sysconf(_SC_PAGESIZE);
  if (mprotect(pages + first - before, before + bytes, access))
    give_up("cannot map the buffer: ", strerror(errno));
}

// Fills a buffer as it is before the call. An access to one of its holes ends the process.
static void lay_out(const step* call, char* pages) {
  const int64_t spare = call->segment_count == 1 ? SPARE_BYTES : 0;
  int64_t live = 0;
  for (int i = 0; i < call->segment_count; ++i) live += call->segments[i][1];
  uint32_t *guards = words_of(call->guards, live), *next = guards;
  protect(pages, 0, the_case->buffer_bytes + SPARE_BYTES, PROT_NONE);
  for (int i = 0; i < call->segment_count; next += call->segments[i++][1]) {
    const int64_t first = 4 * call->segments[i][0], bytes = 4 * call->segments[i][1];
    protect(pages, first, bytes + spare, PROT_READ | PROT_WRITE);
    memcpy(pages + first, next, bytes);
  }
  free(guards);
  for (const view* v = call->views; v->name; ++v) {
    uint32_t* words = words_of(v->words, v->tensor->cells);
    v->tensor->data = buffer + v->first * v->dtype->size;
    for (int64_t i = 0; i < v->tensor->cells; ++i)
      set_word(pages + ((char*)kernlaw_cell(v->tensor, i) - buffer), v->dtype, words[i]);
    free(words);
  }
}

static int make_call(const step* call) {
  kernlaw_call given = {get, result};
  current = call;
  lay_out(call, buffer);
  return call->kernel(&given);
}

// The first byte of the first live cell that differs, or -1.
static int64_t first_change(const step* call, const char* now, const char* before) {
  for (int i = 0; i < call->segment_count; ++i) {
    for (int64_t at = 4 * call->segments[i][0]; at < 4 * (call->segments[i][0] + call->segments[i][1]); ++at)
      if (now[at] != before[at]) return at - at % call->narrowest->size;
  }
  return -1;
}

// The inputs and the guards must be as they were.
static void check_other_words(const step* call) {
  const format* unit = call->narrowest;
  char *now = buffer, *before = new_buffer();
  lay_out(call, before);
  for (const view* v = call->views; v->name; ++v) {
    for (int64_t i = 0; v->writable && i < v->tensor->cells; ++i) {
      const char* cell = kernlaw_cell(v->tensor, i);
      memcpy(before + (cell - now), cell, v->dtype->size);
    }
  }
  const int64_t at = first_change(call, now, before);
  if (at < 0) return;
  int64_t distance = INT64_MAX;
  const view* nearest = call->views;
  for (const view* v = call->views; v->name; ++v) {
    for (int64_t i = 0; i < v->tensor->cells; ++i) {
      const int64_t away = llabs((char*)kernlaw_cell(v->tensor, i) - now - (at - at % v->dtype->size));
      if (away < distance) distance = away, nearest = v;
    }
  }
  complain("%s: %+lld cells from %s", distance ? "a guard was overwritten" : "the input was changed",
           (long long)(at / nearest->dtype->size - nearest->first), nearest->name);
  print_word(" is ", word_at(now + at, unit), unit);
  print_word(", and was ", word_at(before + at, unit), unit);
  complain("\n");
}

// Over the cells in which the answer and the truth are finite. Squares are compared, so libm is not needed.
static void measure(const answer* a) {
  const kernlaw_tensor* tensor = a->at->tensor;
  uint32_t* truth = words_of(a->truth, tensor->cells);
  double cells = 0, squares = 0, worst = 0, true_squares = 0, along_truth = 0;
  for (int64_t i = 0; truth && i < tensor->cells; ++i) {
    float value;
    memcpy(&value, &truth[i], sizeof value);
    const double error = value_of(word_at(kernlaw_cell(tensor, i), a->at->dtype), a->at->dtype) - value;
    if (!isfinite(error)) continue;
    ++cells, squares += error * error, true_squares += (double)value * value, along_truth += error * value;
    if (fabs(error) > worst) worst = fabs(error);
  }
  free(truth);
  const char* name = a->at->name;
  if (cells > 0 && squares / cells > a->most[0] * a->most[0])
    complain("%s is inaccurate: the mean square of its error is %.3g, and may be %.3g\n", name,
             squares / cells, a->most[0] * a->most[0]);
  if (worst > a->most[1])
    complain("%s is inaccurate: its largest error is %.3g, and may be %.3g\n", name, worst, a->most[1]);
  if (true_squares > 0 && fabs(along_truth) / true_squares > a->most[2])
    complain("%s is inaccurate: its gain is %.3g, and may be %.3g\n", name, fabs(along_truth) / true_squares,
             a->most[2]);
}

static void compare(const answer* a) {
  const kernlaw_tensor* tensor = a->at->tensor;
  const format* dtype = a->at->dtype;
  if (a->must_claim && !a->at->claimed)
    complain("%s should change its shape, by kernlaw_result\n", a->at->name);
  const int64_t(*also)[3] = a->also;
  uint32_t *right = words_of(a->words, tensor->cells), *second = words_of(a->second, tensor->cells),
           *rejected = words_of(a->rejected, tensor->cells),
           *must_be_finite = words_of(a->must_be_finite, tensor->cells);
  int64_t count = 0, at[KERNLAW_MAX_RANK];
  for (int64_t i = 0; i < tensor->cells; ++i) {
    const uint32_t got = word_at(kernlaw_cell(tensor, i), dtype);
    const int unwritten = got == dtype->poison && !a->input_holds_poison;
    const int is_written_nan = is_nan(got, dtype) && !unwritten;
    const int judged = !rejected || **also == i || unwritten || (got != dtype->poison && got == rejected[i]);
    int passes = got == right[i];
    if (must_be_finite) passes = !unwritten && (!must_be_finite[i] || isfinite(value_of(got, dtype)));
    if (second && second[i] != dtype->poison)
      passes |= is_nan(second[i], dtype) ? is_written_nan : got == second[i];
    for (; **also == i; ++also)
      passes |= is_nan((*also)[1], dtype) ? is_written_nan : (*also)[1] <= got && got <= (*also)[2];
    unjudged += !passes && !judged;
    if (passes || !judged || count++) continue;
    for (int64_t axis = tensor->rank - 1, rest = i; axis >= 0; rest /= tensor->shape[axis--])
      at[axis] = rest % tensor->shape[axis];
    complain("%s", a->at->name);
    if (tensor->rank) print_list("", tensor->rank, at);
    unwritten ? complain(" was never written") : print_word(" is ", got, dtype);
    print_word(", and should be ", right[i], dtype);
  }
  if (count) complain("\nwrong cells: %lld of %lld\n", (long long)count, (long long)tensor->cells);
  if (!count) measure(a);
  free(right), free(second), free(rejected), free(must_be_finite);
}

static void multiple_of(kernlaw_limits* limits, int64_t factor, const char* name, int32_t axis) {
  (void)limits, (void)factor, (void)name, (void)axis;
}
static void axis(kernlaw_limits* limits, const char* name, int64_t least, int64_t most, int64_t factor) {
  (void)limits, (void)name, (void)least, (void)most, (void)factor;
}
static kernlaw_limits* offer(kernlaw_subject* subject, const char* operation, kernlaw_kernel kernel) {
  static kernlaw_limits ignored = {.multiple_of = multiple_of, .axis = axis};
  (void)subject;
  for (step* call = the_case->first; call <= the_case->judged; ++call)
    if (strcmp(call->operation, operation) == 0) call->kernel = kernel;
  return &ignored;
}
static void detail(kernlaw_subject* subject, const char* key, const char* value) {
  (void)subject, (void)key, (void)value;
}
static void cannot_start(kernlaw_subject* subject, const char* why) {
  (void)subject, give_up("cannot start: ", why);
}

static void stop(int signal_number) {
  const char* why =
      signal_number == SIGALRM ? "the kernel gave no answer in 10 s\n" : "the kernel ended the process\n";
  _exit(write(STDOUT_FILENO, why, strlen(why)) < 0 ? 2 : 1);
}
static void stop_in_hole(int signal_number) {
  static const char why[] = "the kernel read or wrote memory that is far from every tensor\n";
  (void)signal_number, _exit(write(STDOUT_FILENO, why, sizeof why - 1) < 0 ? 2 : 1);
}
static void exited(void) {
  if (in_kernel) fflush(stdout), stop(0);
}

static int float_mode(void) {
  volatile float one = 1, small = 0x1p-40f, least = 0x1p-126f, half = least / 2;
  return (one + small > one) + 2 * (-one - small < -one) + 4 * (one - small < one) + 8 * (half * 2 == least);
}

__attribute__((weak)) void kernlaw_subject_open(kernlaw_subject*);
// A library with the header of release 0.2 has this, and names its types only once it is told the size.
__attribute__((weak)) uint64_t* kernlaw_subject_size(void);

// Opens the library that is named, or else the subject that is linked in, or else the case's library.
static void open_subject(const char* name) {
  void (*entry_point)(kernlaw_subject*) = kernlaw_subject_open;
  uint64_t* (*subject_size)(void) = kernlaw_subject_size;
  if (name || !entry_point) {
    char path[4096];
    if (!name) name = the_case->library;
    if (!name) give_up("build this with a subject's sources, or name a subject.so", "");
    snprintf(path, sizeof path, strchr(name, '/') ? "%s" : "./%s", name);
    void* loaded = dlopen(path, RTLD_NOW);
    void* entry = loaded ? dlsym(loaded, "kernlaw_subject_open") : NULL;
    if (!entry) give_up("cannot load the subject: ", dlerror());
    memcpy(&entry_point, &entry, sizeof entry);
    entry = dlsym(loaded, "kernlaw_subject_size");
    memcpy(&subject_size, &entry, sizeof entry);
    fprintf(stderr, "loaded %s\n", path);
  }
  kernlaw_subject subject = {offer, detail, cannot_start, KERNLAW_FLOAT32};
  if (subject_size) *subject_size() = sizeof subject;
  entry_point(&subject);
  if (!the_case->judged->kernel) give_up("the subject does not offer ", the_case->judged->operation);
  if (!(subject.dtypes & the_case->dtype->code) && the_case->judged->inputs)
    give_up("the subject does not take ", the_case->dtype->name);
}

int main(int argc, char** argv) {
  open_subject(argc > 1 ? argv[1] : NULL);
  if (strcmp(the_case->failure, "crash") == 0) {
    const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; ++i) signal(fatal[i], stop);
    atexit(exited), in_kernel = 1;
  }
  buffer = new_buffer();
  for (const step* call = the_case->first; call <= the_case->judged; ++call)
    if (call->segment_count > 1) signal(SIGSEGV, stop_in_hole);
  for (const step* call = the_case->first; call < the_case->judged; ++call)
    if (call->kernel) make_call(call);
  if (strcmp(the_case->failure, "hang") == 0) signal(SIGALRM, stop), alarm(10);
  const int mode = float_mode(), status = make_call(the_case->judged);
  in_kernel = 0;

  if (float_mode() != mode) return puts("the floating-point mode was left changed"), 1;
  if (status == KERNLAW_DECLINED) give_up("the kernel declined the case", "");
  if (status < KERNLAW_DECLINED || status > KERNLAW_INVALID_ARGUMENT)
    complain("the kernel failed with %d\n", status);
  check_other_words(the_case->judged);
  if (the_case->may_refuse && status && !wrong)
    return puts("the call was refused, which the freedom refuse-unusual permits"), 0;
  int as_it_should = status == (the_case->refusals[0] ? KERNLAW_REFUSED : KERNLAW_DONE);
  for (const int* kind = the_case->refusals; *kind; ++kind) as_it_should |= status == *kind;
  if (!as_it_should)
    complain("the call was %s (status %d), and should be %s\n", status ? "refused" : "accepted", status,
             the_case->verdict);
  for (const answer* a = the_case->answers; a->at && !wrong; ++a) compare(a);
  if (!wrong && unjudged)
    printf("no cell is known to be wrong, but %lld were not judged; kernlaw replay judges them\n", unjudged);
  if (!wrong && !unjudged) puts("the kernel is right on this case");
  return wrong;
}
