// A case as a C99 program. It treats a subject as the host of shared libraries does.
#include <fmt/format.h>

#include <cmath>

#include "core/text.hpp"
#include "runner/commands/export.hpp"
#include "subjects/files.hpp"
#include "subjects/library.hpp"
#include "subjects/nearest_double.hpp"

namespace kernlaw::commands {
namespace {

constexpr std::string_view usage =
    R"(// Build it with your subject's sources:  cc -g -ffp-contract=off THIS.c subject.c && ./a.out
// or alone, to load a shared library:    cc -g THIS.c && ./a.out [subject.so]
)";

constexpr std::string_view includes = R"(#define _POSIX_C_SOURCE 200809L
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

constexpr std::string_view types = R"(
// A call's tensors lie in one buffer of guard words. Places and strides count cells.
enum { GUARD = 0x7fa5a5a5, POISON = 0x7f9badd1, ANY_NAN = 0x7fc00000 };
typedef struct { uint32_t word; int64_t count; } run;  // Row-major.
typedef struct { const char* name; int writable; kernlaw_tensor tensor; const run* words; int claimed; } view;
typedef struct { const char* name; int type; const void* value; } argument;
typedef struct { const char* operation; int64_t cells; view* views; int inputs, results; const argument* arguments; } step;
typedef struct { int64_t position; uint32_t low, high; } span;  // Other words that pass. Position -1 ends a list.
typedef struct { const view* at; int must_claim; const run* words; const span* also; } answer;

)";

constexpr std::string_view harness = R"c(
static const step* current;
static kernlaw_kernel kernels[sizeof steps / sizeof *steps];
static const int last = sizeof steps / sizeof *steps - 1;
static int wrong;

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

static double number(uint32_t word) {
  float value;
  memcpy(&value, &word, sizeof value);
  return value;
}

static int64_t place(const kernlaw_tensor* tensor, int64_t position) {
  int64_t at = (uint32_t*)tensor->data - buffer;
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
  for (int64_t at = 0; at < current->cells; ++at) buffer[at] = GUARD;
  for (const view* v = current->views; v < end; ++v) {
    int64_t position = 0;
    for (const run* r = v->words; position < v->tensor.cells; ++r)
      for (int64_t i = 0; i < r->count; ++i) buffer[place(&v->tensor, position++)] = r->word;
  }
  memcpy(before, buffer, sizeof buffer);
  kernlaw_call call = {get, result};
  return kernels[index](&call);
}

static void check_other_words(void) {
  const view* end = current->views + current->inputs + current->results;
  for (const view* v = current->views; v < end; ++v)
    for (int64_t i = 0; v->writable && i < v->tensor.cells; ++i) before[place(&v->tensor, i)] = buffer[place(&v->tensor, i)];
  int64_t at = 0, distance = INT64_MAX;
  while (at < current->cells && buffer[at] == before[at]) ++at;
  if (at == current->cells) return;
  const view* nearest = current->views;
  for (const view* v = current->views; v < end; ++v)
    for (int64_t i = 0; i < v->tensor.cells; ++i)
      if (llabs(place(&v->tensor, i) - at) < distance) distance = llabs(place(&v->tensor, i) - at), nearest = v;
  complain("%s: %+lld cells from %s is %.9g (0x%08x), and was %.9g (0x%08x)\n",
           distance ? "a guard was overwritten" : "the input was changed",
           (long long)(buffer + at - (uint32_t*)nearest->tensor.data), nearest->name, number(buffer[at]), buffer[at],
           number(before[at]), before[at]);
}

static void compare(const answer* a) {
  const kernlaw_tensor* tensor = &a->at->tensor;
  if (a->must_claim && !a->at->claimed) complain("%s should change its shape, by kernlaw_result\n", a->at->name);
  const span* also = a->also;
  int64_t position = 0, count = 0, at[8];
  for (const run* r = a->words; position < tensor->cells; ++r) {
    for (int64_t i = 0; i < r->count; ++i, ++position) {
      const uint32_t got = buffer[place(tensor, position)];
      int passes = got == r->word;
      for (; also->position == position; ++also)
        passes |= also->low == ANY_NAN ? got != POISON && got << 1 > 0xff000000 : also->low <= got && got <= also->high;
      if (passes || count++) continue;
      for (int64_t axis = tensor->rank - 1, rest = position; axis >= 0; rest /= tensor->shape[axis--])
        at[axis] = rest % tensor->shape[axis];
      complain(tensor->rank ? "%s[" : "%s", a->at->name), print_list(tensor->rank, at), complain(tensor->rank ? "] " : " ");
      complain(got == POISON ? "was never written" : "is %.9g (0x%08x)", number(got), got);
      complain(", and should be %.9g (0x%08x)\n", number(r->word), r->word);
    }
  }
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

int main(int argc, char** argv) {
  void (*open_subject)(kernlaw_subject*) = kernlaw_subject_open;
  if (argc > 1 || !open_subject) {
    const char* name = argc > 1 ? argv[1] : library;
    char path[4096];
    if (!name) give_up("build this with a subject's sources, or name a subject.so", "");
    snprintf(path, sizeof path, strchr(name, '/') ? "%s" : "./%s", name);
    void* loaded = dlopen(path, RTLD_NOW);
    void* entry = loaded ? dlsym(loaded, "kernlaw_subject_open") : NULL;
    if (!entry) give_up("cannot load the subject: ", dlerror());
    memcpy(&open_subject, &entry, sizeof entry);
    fprintf(stderr, "loaded %s\n", path);
  }
  kernlaw_subject subject = {offer, detail, cannot_start};
  open_subject(&subject);
  if (!kernels[last]) give_up("the subject does not offer ", steps[last].operation);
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
  if (!wrong) puts("the kernel is right on this case");
  return wrong;
}
)c";

/// The types and constants of kernlaw/subject.h, one to a line, so that the program needs no header of ours.
std::string subject_declarations() {
  std::string header(subject_file("include/kernlaw/subject.h"));
  for (std::size_t at = 0; (at = header.find("/*", at)) != std::string::npos;)
    header.erase(at, header.find("*/", at) + 2 - at);
  std::string declarations =
      "// From kernlaw/subject.h.\n" + fmt::format("#define KERNLAW_MAX_RANK {}\n", max_rank);
  for (std::size_t at = 0;
       (at = std::min(header.find("\ntypedef ", at), header.find("\nenum ", at))) != std::string::npos;) {
    for (int depth = 0; header.at(++at) != ';' || depth > 0;) {
      const char letter = header[at] == '\n' ? ' ' : header[at];
      depth += letter == '{' ? 1 : letter == '}' ? -1 : 0;
      if (letter != ' ' || declarations.back() != ' ') declarations += letter;
    }
    declarations += ";\n";
  }
  return declarations;
}

/// C has no empty initialiser.
template <class List>
std::string braced(const List& items, std::string_view suffix = "") {
  if (items.empty()) return "{0}";
  return fmt::format("{{{}{}}}", fmt::join(items, fmt::format("{}, ", suffix)), suffix);
}

template <class List>
std::string list_of(const List& items) {
  return fmt::format("{{{}, (const uint64_t[]){}}}", items.size(), braced(items, "u"));
}

std::string digits_of(const mpz_class& number) {
  return list_of(std::span(mpz_limbs_read(number.get_mpz_t()), mpz_size(number.get_mpz_t())));
}

std::string words_of(const std::vector<std::pair<Word, Index>>& runs) {
  std::vector<std::string> items;
  for (const auto& [word, count] : runs)
    items.push_back(fmt::format("{{{}, {}}}", word == poison_word ? "POISON" : hex(word), count));
  return items.empty() ? "NULL" : "(const run[]){" + wrapped(items, "    ") + "}";
}

std::string tensor_of(const Placed& tensor) {
  return fmt::format("{{buffer + {}, KERNLAW_FLOAT32, .rank = {}, .cells = {}, .shape = {}, .strides = {}}}",
                     tensor.first, tensor.shape.size(), cell_count(tensor.shape), braced(tensor.shape),
                     braced(tensor.strides));
}

/// An argument's type and the address of its value.
struct ArgumentText {
  const PlacedCall& placed;
  std::size_t step = 0;
  std::size_t next = 0;

  std::string next_tensor() { return fmt::format("&views{}[{}].tensor", step, next++); }

  std::string operator()(Index index) const {
    return fmt::format("KERNLAW_INDEX, &(const int64_t){{{}}}", index);
  }
  std::string operator()(Scalar scalar) const {
    return fmt::format("KERNLAW_SCALAR, &(const uint32_t){{{}}}", hex(scalar.word));
  }
  std::string operator()(const Shape& shape) const { return (*this)(Ids(shape.begin(), shape.end())); }
  std::string operator()(const Ids& ids) const {
    return "KERNLAW_LIST, &(const kernlaw_list)" + list_of(ids);
  }
  std::string operator()(const Natural& number) const {
    return "KERNLAW_LIST, &(const kernlaw_list)" + digits_of(number);
  }
  std::string operator()(const Rational& number) const {
    const double size = nearest_double(abs(number));
    return fmt::format("KERNLAW_RATIONAL, &(const kernlaw_rational){{{}{}, {:d},\n    {}, {}}}",
                       number < 0 ? "-" : "", std::isinf(size) ? "HUGE_VAL" : fmt::format("{:.17e}", size),
                       number < 0, digits_of(number.get_num()), digits_of(number.get_den()));
  }
  std::string operator()(const Tensor& /*tensor*/) { return "KERNLAW_TENSOR, " + next_tensor(); }
  std::string operator()(const Tape& tape) {
    std::string entries;
    for (const Entry& entry : tape) {
      const std::string value = next_tensor();
      const std::string grad = entry.grad ? next_tensor() : "NULL";
      std::vector<std::string> saved;
      while (saved.size() < entry.saved.size()) saved.push_back(tensor_of(placed.tensors[next++]));
      entries += fmt::format("\n    {{{}, {}, {}, {}, {}, {}}},", list_of(entry.operands),
                             list_of(entry.recorded_shape), value, grad, saved.size(),
                             saved.empty() ? "NULL" : "(const kernlaw_tensor[])" + braced(saved));
    }
    return fmt::format("KERNLAW_TAPE, &(const kernlaw_tape){{{}, {}}}", tape.size(),
                       tape.empty() ? "NULL" : "(const kernlaw_entry[]){" + entries + "}");
  }
};

std::string call_text(const PlacedCall& placed, std::size_t step) {
  const Operation& operation = *placed.call->operation;
  std::string text = fmt::format("static view views{}[] = {{\n", step);
  for (const std::vector<Placed>* tensors : {&placed.tensors, &placed.results}) {
    for (const Placed& tensor : *tensors) {
      text += fmt::format("  {{\"{}\", {:d}, {},\n   {}, 0}},\n", tensor.name,
                          tensor.role != Placed::Role::input, tensor_of(tensor), words_of(tensor.runs));
    }
  }
  text += fmt::format("  {{0}}}};\nstatic const argument arguments{}[] = {{\n", step);
  ArgumentText argument{placed, step};
  for (std::size_t i = 0; i < operation.parameters.size(); ++i) {
    text += fmt::format("  {{\"{}\", {}}},\n", operation.parameters[i].name,
                        std::visit(argument, placed.call->arguments[i]));
  }
  for (const std::string_view name : operation.results)
    text += fmt::format("  {{\"{}\", KERNLAW_TENSOR, {}}},\n", name, argument.next_tensor());
  return text + "  {0}};\n";
}

std::string answers_text(const Reproducer& reproducer) {
  const PlacedCall& judged = reproducer.calls.back();
  std::vector<std::size_t> in_place;
  for (std::size_t i = 0; i < judged.tensors.size(); ++i) {
    if (judged.tensors[i].role == Placed::Role::updated) in_place.push_back(i);
  }
  std::string text = "static const answer answers[] = {\n";
  for (std::size_t i = 0; i < reproducer.right.size(); ++i) {
    const RightTensor& right = reproducer.right[i];
    const bool moves = i < in_place.size() && judged.tensors[in_place[i]].shape != right.shape;
    std::vector<std::string> spans;
    for (const auto& [position, ranges] : right.also) {
      for (const auto& [low, high] : ranges)
        spans.push_back(
            fmt::format("{{{}, {}}}", position, is_nan(low) ? "ANY_NAN, 0" : hex(low) + ", " + hex(high)));
    }
    spans.emplace_back("{-1, 0, 0}");
    text += fmt::format("  {{&views{}[{}], {:d}, {}, (const span[]){{{}}}}},\n", reproducer.calls.size() - 1,
                        i < in_place.size() && !moves ? in_place[i] : judged.tensors.size() + i, moves,
                        words_of(right.runs), wrapped(spans, "    "));
  }
  std::string kinds;
  for (const Refusal refusal : reproducer.refusals) kinds += fmt::format("{}, ", static_cast<int>(refusal));
  return text +
         fmt::format(
             "  {{0}}}};\nstatic const int refusals[] = {{{}0}};\nstatic const char verdict[] = \"{}\";\n",
             kinds,
             kinds.empty() ? "accepted" : fmt::format("refused with {}", name_of(reproducer.refusals[0])));
}

}  // namespace

std::string c_program(const Reproducer& reproducer) {
  const std::string& subject = reproducer.example.subject;
  std::string program = fmt::format("// {}\n{}", export_mark, usage);
  for (const std::string& line : reproducer.notes()) program += "// " + line + "\n";
  program += select_lines(includes, reproducer.features()) + subject_declarations();
  program += types;
  const bool is_loadable = is_library(subject) && !subject.starts_with("cmd:");
  program +=
      fmt::format("static const char* const library = {};\n", is_loadable ? string_literal(subject) : "NULL");
  program +=
      fmt::format("static uint32_t buffer[{0}] __attribute__((aligned(256))), before[{0}];\n",
                  std::ranges::max_element(reproducer.calls, {}, &PlacedCall::buffer_cells)->buffer_cells);
  std::string steps = "// The last call is judged.\nstatic const step steps[] = {\n";
  for (std::size_t step = 0; step < reproducer.calls.size(); ++step) {
    const PlacedCall& placed = reproducer.calls[step];
    program += call_text(placed, step);
    steps +=
        fmt::format("  {{\"{0}\", {1}, views{2}, {3}, {4}, arguments{2}}},\n", placed.call->operation->name,
                    placed.buffer_cells, step, placed.tensors.size(), placed.results.size());
  }
  return program + steps + "};\n" + answers_text(reproducer) + select_lines(harness, reproducer.features());
}

}  // namespace kernlaw::commands
