// The parts of an exported C program that are the same for every case.
#pragma once

#include <string_view>

namespace kernlaw::c_text {

inline constexpr std::string_view usage =
    R"(// Build it with your subject's sources:  cc -g -ffp-contract=off THIS.c subject.c && ./a.out
// or alone, to load a shared library:    cc -g THIS.c && ./a.out [subject.so]
)";

inline constexpr std::string_view includes = R"(#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
@rational #include <math.h>
@crash #include <signal.h>
@hang #include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

)";

inline constexpr std::string_view types = R"(
// A call's tensors lie in one buffer of guard words. A word is the bits of a cell. Places and strides count cells.
typedef struct { uint32_t word; int64_t count; } run;  // Row-major.
typedef struct { const run* runs; const char* const* packed; } cells;  // Runs, or lines of base64 from zlib, or neither.
typedef struct { const char* name; int writable; kernlaw_tensor tensor; cells words; int claimed; } view;
typedef struct { const char* name; int type; const void* value; } argument;
typedef struct { const char* operation; int element; uint32_t guards[2]; int64_t second_guard_from, cells; view* views; int inputs, results; const argument* arguments; } step;
typedef struct { int64_t position; uint32_t low, high; } span;  // Other words that pass. Position -1 ends a list.
// For each cell, second holds another word that passes and rejected the word that the check rejected, or POISON.
typedef struct { const view* at; int must_claim; cells words, second, rejected; const span* also; } answer;
// Results start as POISON. That means UNWRITTEN unless an input holds it too. Among words that pass, QUIET_NAN is any NaN.
)";

inline constexpr std::string_view harness = R"c(
static const step* current;
static kernlaw_kernel kernels[sizeof steps / sizeof *steps];
static const int last = sizeof steps / sizeof *steps - 1;
static int wrong;
static long long unjudged;

static void complain(const char* format, ...) {
  va_list values;
  va_start(values, format);
  if (current == &steps[last]) wrong = 1, vprintf(format, values);
  va_end(values);
}

static void give_up(const char* what, const char* detail) {
  fprintf(stderr, "%s%s\n", what, detail);
  exit(2);
}

@packed static void unpack(const char* const* lines, uint32_t* words, unsigned long size) {
@packed   static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
@packed   int (*uncompress)(void*, unsigned long*, const void*, unsigned long);
@packed   void* zlib = dlopen("libz.so.1", RTLD_NOW);
@packed   void* entry = zlib ? dlsym(zlib, "uncompress") : NULL;
@packed   if (!entry) give_up("this program needs zlib: ", dlerror());
@packed   memcpy(&uncompress, &entry, sizeof entry);
@packed   unsigned long length = 0, bits = 0, held = 0;
@packed   for (const char* const* line = lines; *line; ++line) length += strlen(*line);
@packed   unsigned char* bytes = malloc(length);
@packed   if (!bytes) give_up("out of memory", "");
@packed   for (length = 0; *lines; ++lines) {
@packed     for (const char* letter = *lines; *letter && *letter != '='; ++letter) {
@packed       bits = bits << 6 | (unsigned long)(strchr(digits, *letter) - digits);
@packed       held += 6;
@packed       if (held < 8) continue;
@packed       held -= 8;
@packed       bytes[length++] = (unsigned char)(bits >> held);
@packed     }
@packed   }
@packed   if (uncompress(words, &size, bytes, length)) give_up("the packed cells are damaged", "");
@packed   free(bytes);
@packed }
@packed
// The caller frees them.
static uint32_t* words_of(cells given, int64_t count) {
  if (!given.runs && !given.packed) return NULL;
  uint32_t* words = calloc(count, sizeof *words);
  if (!words) give_up("out of memory", "");
@packed   if (given.packed) unpack(given.packed, words, count * sizeof *words);
  int64_t position = 0;
  for (const run* r = given.runs; r && position < count; ++r)
    for (int64_t i = 0; i < r->count; ++i) words[position++] = r->word;
  return words;
}

static double number(uint32_t word) {
  float value;
@bfloat16   word <<= 16;
@float16   word = (word & 0x8000) << 16 | (word & MAGNITUDE) << 13 | ((word & INFINITE) == INFINITE ? 0x7f800000 : 0);
  memcpy(&value, &word, sizeof value);
@float16   value *= 0x1p112f;  // The difference between the exponents' biases.
  return value;
}

static int bytes_of(int element) { return element == KERNLAW_INT64 ? 8 : element == KERNLAW_FLOAT32 ? 4 : 2; }

static uint32_t word_at(const memory* in, int element, int64_t at) {
  return element == KERNLAW_FLOAT32 ? in->words[at] : in->halves[at];
}

static void set_word(memory* in, int element, int64_t at, uint32_t word) {
  if (element == KERNLAW_INT64) in->integers[at] = (int32_t)word;
  else if (element == KERNLAW_FLOAT32) in->words[at] = word;
  else in->halves[at] = (uint16_t)word;
}

static uint32_t compared(const memory* in, int element, int64_t at) {
  uint32_t word = word_at(in, element, at);
@mixed   if (element == KERNLAW_BFLOAT16) return word << 16;
@mixed   if (element != KERNLAW_FLOAT16) return word;
@mixed   word = (word & 0x8000) << 16 | (word & 0x7fff) << 13 | ((word & 0x7c00) == 0x7c00 ? INFINITE : 0);
@mixed   const float value = (float)number(word) * 0x1p112f;  // The difference between the exponents' biases.
@mixed   memcpy(&word, &value, sizeof word);
  return word;
}

static int64_t origin(const kernlaw_tensor* tensor) {
  return ((char*)tensor->data - (char*)&buffer) / bytes_of(tensor->element);
}

static int64_t place(const kernlaw_tensor* tensor, int64_t position) {
  int64_t at = origin(tensor);
  for (int axis = tensor->rank - 1; axis >= 0; position /= tensor->shape[axis--])
    at += position % tensor->shape[axis] * tensor->strides[axis];
  return at;
}

static void print_list(int count, const int64_t* items) {
  for (int i = 0; i < count; ++i) complain(i ? ", %lld" : "%lld", (long long)items[i]);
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
  if (which < 0 || which >= current->results) return complain("there is no result %lld\n", (long long)which), NULL;
  view* room = &current->views[current->inputs + which];
  int fits = rank == room->tensor.rank;
  for (int axis = 0; fits && axis < rank; ++axis) fits = shape[axis] == room->tensor.shape[axis];
  room->claimed = fits ? 1 : -1;
  if (!fits && current == &steps[last] && !refusals[0]) {
    complain("%s has shape [", room->name), print_list(rank, shape);
    complain("], and should have ["), print_list(room->tensor.rank, room->tensor.shape), complain("]\n");
  }
  return fits ? &room->tensor : NULL;
}

static int make_call(int index) {
  current = &steps[index];
  const view* end = current->views + current->inputs + current->results;
  for (int64_t at = 0; at < current->cells; ++at) set_word(&buffer, current->element, at, current->guards[at >= current->second_guard_from]);
  for (const view* v = current->views; v < end; ++v) {
    uint32_t* words = words_of(v->words, v->tensor.cells);
    for (int64_t i = 0; i < v->tensor.cells; ++i) set_word(&buffer, v->tensor.element, place(&v->tensor, i), words[i]);
    free(words);
  }
  memcpy(&before, &buffer, sizeof buffer);
  kernlaw_call call = {get, result};
  return kernels[index](&call);
}

// The cell of the tensor's own type that holds a guard's place.
static int64_t own_place(const kernlaw_tensor* tensor, int64_t at) {
  return at * bytes_of(current->element) / bytes_of(tensor->element);
}

static void check_other_words(void) {
  const view* end = current->views + current->inputs + current->results;
  for (const view* v = current->views; v < end; ++v)
    for (int64_t i = 0; v->writable && i < v->tensor.cells; ++i)
      set_word(&before, v->tensor.element, place(&v->tensor, i), word_at(&buffer, v->tensor.element, place(&v->tensor, i)));
  int64_t at = 0, distance = INT64_MAX;
  while (at < current->cells && word_at(&buffer, current->element, at) == word_at(&before, current->element, at)) ++at;
  if (at == current->cells) return;
  const view* nearest = current->views;
  for (const view* v = current->views; v < end; ++v) {
    for (int64_t i = 0; i < v->tensor.cells; ++i) {
      const int64_t away = llabs(place(&v->tensor, i) - own_place(&v->tensor, at));
      if (away < distance) distance = away, nearest = v;
    }
  }
  const uint32_t is = compared(&buffer, current->element, at), was = compared(&before, current->element, at);
  complain("%s: %+lld cells from %s is %.9g (0x%0*x), and was %.9g (0x%0*x)\n",
           distance ? "a guard was overwritten" : "the input was changed",
           (long long)(own_place(&nearest->tensor, at) - origin(&nearest->tensor)), nearest->name, number(is), DIGITS, is, number(was), DIGITS, was);
}

static int is_within(uint32_t got, uint32_t low, uint32_t high) {
  return low == QUIET_NAN ? got != UNWRITTEN && (got & MAGNITUDE) > INFINITE : low <= got && got <= high;
}

static void compare(const answer* a) {
  const kernlaw_tensor* tensor = &a->at->tensor;
  if (a->must_claim && !a->at->claimed) complain("%s should change its shape, by kernlaw_result\n", a->at->name);
  const span* also = a->also;
  uint32_t* right = words_of(a->words, tensor->cells);
  uint32_t* second = words_of(a->second, tensor->cells);
  uint32_t* rejected = words_of(a->rejected, tensor->cells);
  int64_t count = 0, at[8];
  for (int64_t position = 0; position < tensor->cells; ++position) {
    const uint32_t got = compared(&buffer, tensor->element, place(tensor, position));
    const int judged = !rejected || also->position == position || got == UNWRITTEN || (got != POISON && got == rejected[position]);
    int passes = got == right[position];
    if (second && second[position] != POISON) passes |= is_within(got, second[position], second[position]);
    for (; also->position == position; ++also) passes |= is_within(got, also->low, also->high);
    unjudged += !passes && !judged;
    if (passes || !judged || count++) continue;
    for (int64_t axis = tensor->rank - 1, rest = position; axis >= 0; rest /= tensor->shape[axis--])
      at[axis] = rest % tensor->shape[axis];
    complain(tensor->rank ? "%s[" : "%s", a->at->name), print_list(tensor->rank, at), complain(tensor->rank ? "] " : " ");
    complain(got == UNWRITTEN ? "was never written" : "is %.9g (0x%0*x)", number(got), DIGITS, got);
    complain(", and should be %.9g (0x%0*x)\n", number(right[position]), DIGITS, right[position]);
  }
  free(right);
  free(second);
  free(rejected);
  if (count) complain("wrong cells: %lld of %lld\n", (long long)count, (long long)tensor->cells);
}

static void multiple_of(kernlaw_limits* limits, int64_t factor, const char* name, int32_t axis) {
  (void)limits, (void)factor, (void)name, (void)axis;
}
static kernlaw_limits* offer(kernlaw_subject* subject, const char* operation, kernlaw_kernel kernel) {
  static kernlaw_limits ignored = {.multiple_of = multiple_of};
  (void)subject;
  for (int i = 0; i <= last; ++i)
    if (strcmp(steps[i].operation, operation) == 0) kernels[i] = kernel;
  return &ignored;
}
static void detail(kernlaw_subject* subject, const char* key, const char* value) {
  (void)subject, (void)key, (void)value;
}
static void cannot_start(kernlaw_subject* subject, const char* why) {
  (void)subject, give_up("cannot start: ", why);
}

@crash static int in_kernel;
@crash static void died(int signal_number) {
@crash   (void)signal_number;
@crash   _exit(write(1, "the kernel ended the process\n", 29) < 0 ? 2 : 1);
@crash }
@crash static void exited(void) {
@crash   if (in_kernel) fflush(stdout), died(0);
@crash }
@crash
@hang static void hung(int signal_number) {
@hang   (void)signal_number;
@hang   _exit(write(1, "the kernel gave no answer in 10 s\n", 34) < 0 ? 2 : 1);
@hang }
@hang
@changed-mode static int float_mode(void) {
@changed-mode   volatile float one = 1, small = 0x1p-40f, least = 0x1p-126f, half = least / 2;
@changed-mode   return (one + small > one) + 2 * (-one - small < -one) + 4 * (one - small < one) + 8 * (half * 2 == least);
@changed-mode }
@changed-mode
__attribute__((weak)) void kernlaw_subject_open(kernlaw_subject*);
/* A library with the header of release 0.2 has this, and names its types only once it is told the size. */
__attribute__((weak)) uint64_t* kernlaw_subject_size(void);

int main(int argc, char** argv) {
  void (*open_subject)(kernlaw_subject*) = kernlaw_subject_open;
  uint64_t* (*subject_size)(void) = kernlaw_subject_size;
  if (argc > 1 || !open_subject) {
    const char* name = argc > 1 ? argv[1] : library;
    char path[4096];
    if (!name) give_up("build this with a subject's sources, or name a subject.so", "");
    snprintf(path, sizeof path, strchr(name, '/') ? "%s" : "./%s", name);
    void* loaded = dlopen(path, RTLD_NOW);
    void* entry = loaded ? dlsym(loaded, "kernlaw_subject_open") : NULL;
    if (!entry) give_up("cannot load the subject: ", dlerror());
    memcpy(&open_subject, &entry, sizeof entry);
    entry = dlsym(loaded, "kernlaw_subject_size");
    memcpy(&subject_size, &entry, sizeof entry);
    fprintf(stderr, "loaded %s\n", path);
  }
  kernlaw_subject subject = {offer, detail, cannot_start, KERNLAW_FLOAT32};
  if (subject_size) *subject_size() = sizeof subject;
  open_subject(&subject);
  if (!kernels[last]) give_up("the subject does not offer ", steps[last].operation);
  if (!(subject.dtypes & run_type) && steps[last].inputs) give_up("the subject does not take ", run_type_name);
@crash   const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
@crash   for (int i = 0; i < 6; ++i) signal(fatal[i], died);
@crash   atexit(exited), in_kernel = 1;
@before   for (int i = 0; i < last; ++i)
@before     if (kernels[i]) make_call(i);
@hang   signal(SIGALRM, hung), alarm(10);
@changed-mode   const int mode = float_mode();
  const int status = make_call(last);
@crash   in_kernel = 0;
@changed-mode   if (float_mode() != mode) return puts("the floating-point mode was left changed"), 1;
  if (status == KERNLAW_DECLINED) give_up("the kernel declined the case", "");
  if (status < KERNLAW_DECLINED || status > KERNLAW_INVALID_ARGUMENT) complain("the kernel failed with %d\n", status);
  check_other_words();
@may-refuse   if (status && !wrong) return puts("the call was refused, which the freedom refuse-unusual permits"), 0;
  int as_it_should = refusals[0] ? status == KERNLAW_REFUSED : status == KERNLAW_DONE;
  for (const int* kind = refusals; *kind; ++kind) as_it_should |= status == *kind;
  if (!as_it_should) complain("the call was %s (status %d), and should be %s\n", status ? "refused" : "accepted", status, verdict);
  for (const answer* a = answers; a->at && !wrong; ++a) compare(a);
  if (!wrong && unjudged) printf("no cell is known to be wrong, but %lld were not judged; kernlaw replay judges them\n", unjudged);
  if (!wrong && !unjudged) puts("the kernel is right on this case");
  return wrong;
}
)c";

}  // namespace kernlaw::c_text
