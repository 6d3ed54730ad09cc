#include "subjects/c/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <deque>

#include "core/text.hpp"

namespace kernlaw {
namespace {

static_assert(KERNLAW_MAX_RANK == max_rank);
static_assert(unsigned{KERNLAW_OFFSET} == offset_layout && unsigned{KERNLAW_PERMUTED} == permuted_layout &&
              unsigned{KERNLAW_STEPPED} == stepped_layout && unsigned{KERNLAW_REVERSED} == reversed_layout &&
              unsigned{KERNLAW_BROADCAST} == broadcast_layout &&
              unsigned{KERNLAW_ALIASED} == aliased_layout && unsigned{KERNLAW_PADDED} == padded_layout);

static_assert(KERNLAW_FLOAT32 == c_dtype(Element::float32) && KERNLAW_INT64 == c_dtype(Element::int64) &&
              KERNLAW_FLOAT4_E2M1FN_X2 == c_dtype(Element::float4_e2m1fn_x2) &&
              KERNLAW_BOOL == c_dtype(static_cast<Element>(dtype_table.size() - 1)));

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

struct Offer : kernlaw_limits {
  std::string operation;
  kernlaw_kernel kernel = nullptr;
  std::vector<Multiple> multiples;
  std::vector<AxisLimit> axes;
};

/// What the entry point says. It is only judged afterwards, since no exception may pass through C.
struct Declarations : kernlaw_subject {
  std::deque<Offer> offers;
  std::map<std::string, std::string> details;
  std::optional<std::string> error;
};

void add_multiple(kernlaw_limits* limits, std::int64_t factor, const char* argument, std::int32_t axis) {
  static_cast<Offer*>(limits)->multiples.push_back(
      {static_cast<Index>(factor), text_of(argument),
       axis == KERNLAW_EVERY_AXIS ? std::nullopt : std::optional(axis)});
}

void add_axis(kernlaw_limits* limits, const char* axis, std::int64_t least, std::int64_t most,
              std::int64_t factor) {
  std::vector<AxisLimit>& axes = static_cast<Offer*>(limits)->axes;
  std::erase_if(axes, [&](const AxisLimit& limit) { return limit.axis == text_of(axis); });
  axes.push_back(
      {text_of(axis), static_cast<Index>(least), static_cast<Index>(most), static_cast<Index>(factor)});
}

kernlaw_limits* add_offer(kernlaw_subject* subject, const char* operation, kernlaw_kernel kernel) {
  const Limits none;
  const kernlaw_limits limits{.multiple_of = add_multiple,
                              .layouts = none.layouts,
                              .ranks = none.ranks,
                              .validates = 1,
                              .same_shape = 0,
                              .min_extent = static_cast<std::int64_t>(none.min_extent),
                              .max_extent = static_cast<std::int64_t>(none.max_extent),
                              .alignment = static_cast<std::int64_t>(none.alignment),
                              .axis = add_axis,
                              .out_layouts = none.out_layouts,
                              .max_index = static_cast<std::int64_t>(none.max_index)};
  return &static_cast<Declarations*>(subject)->offers.emplace_back(
      Offer{limits, text_of(operation), kernel, {}, {}});
}

void add_detail(kernlaw_subject* subject, const char* key, const char* value) {
  static_cast<Declarations*>(subject)->details[text_of(key)] = text_of(value);
}

void set_error(kernlaw_subject* subject, const char* why) {
  static_cast<Declarations*>(subject)->error = text_of(why);
}

/// Their values are checked where every subject's are, in the greeting.
Limits limits_of(const Offer& offer) {
  return {.layouts = offer.layouts,
          .alignment = static_cast<Index>(offer.alignment),
          .ranks = offer.ranks,
          .min_extent = static_cast<Index>(offer.min_extent),
          .max_extent = static_cast<Index>(offer.max_extent),
          .multiples = offer.multiples,
          .same_shape = offer.same_shape != 0,
          .validates = offer.validates != 0,
          .axes = offer.axes,
          .out_layouts = static_cast<unsigned>(offer.out_layouts),
          .max_index = static_cast<Index>(offer.max_index)};
}

std::vector<Element> dtypes_of(std::uint32_t codes, const std::string& path) {
  std::vector<Element> dtypes = float_dtypes();
  std::erase_if(dtypes, [codes](Element dtype) { return (codes & c_dtype(dtype)) == 0; });
  if (!dtypes.empty() && std::ssize(dtypes) == std::popcount(codes)) return dtypes;
  throw InputError(
      fmt::format("{}: kernlaw_dtypes takes the codes of any of {}, joined with |, and was given {}", path,
                  join(names_of(float_dtypes()), ", "), codes));
}

Declarations declarations_of(const std::string& path) {
  // dlopen would look for a bare name among the system's libraries.
  void* library = dlopen((path.find('/') == std::string::npos ? "./" + path : path).c_str(), RTLD_NOW);
  if (library == nullptr) throw InputError(fmt::format("cannot load {}: {}", path, dlerror()));
  const auto protocol = reinterpret_cast<int (*)()>(dlsym(library, "kernlaw_subject_protocol"));
  if (protocol != nullptr && protocol() != KERNLAW_PROTOCOL) {
    throw InputError(fmt::format("{} was built for protocol version {}, and this kernlaw speaks version {}",
                                 path, protocol(), KERNLAW_PROTOCOL));
  }
  const auto open = reinterpret_cast<void (*)(kernlaw_subject*)>(dlsym(library, "kernlaw_subject_open"));
  if (protocol == nullptr || open == nullptr)
    throw InputError(path + " has no entry point; define one with KERNLAW_SUBJECT from kernlaw/subject.h");
  // A library with the header of release 0.2 sets its types and some limits only once it is told these sizes.
  const auto tell_size = [&](const char* function, std::size_t bytes) {
    if (const auto size = reinterpret_cast<std::uint64_t* (*)()>(dlsym(library, function))) *size() = bytes;
  };
  tell_size("kernlaw_limits_size", sizeof(kernlaw_limits));
  tell_size("kernlaw_subject_size", sizeof(kernlaw_subject));
  Declarations declared{{add_offer, add_detail, set_error, KERNLAW_FLOAT32}, {}, {}, {}};
  try {
    open(&declared);
  } catch (const std::exception& error) {
    declared.error = std::string("its entry point threw: ") + error.what();
  }
  return declared;
}

}  // namespace

bool is_library(const std::string& name) {
  return std::string_view(name).substr(0, name.find_last_not_of("0123456789.") + 1).ends_with(".so");
}

std::unique_ptr<Subject> load_library(const std::string& path) {
  const Declarations declared = declarations_of(path);
  if (declared.error) throw InputError(path + ": " + *declared.error);
  if (declared.offers.empty())
    throw InputError(path + " offers no operation; call kernlaw_offer in its entry point");
  auto subject = std::make_unique<KernelSubject>();
  subject->info().details = declared.details;
  subject->info().elements = dtypes_of(declared.dtypes, path);
  for (const Offer& offer : declared.offers) {
    const Operation& operation = operation_named(offer.operation);
    if (operation.inner)
      throw InputError(offer.operation + " is an inner definition, which a library cannot offer");
    if (subject->info().offers.contains(&operation)) throw InputError(offer.operation + " is offered twice");
    if (offer.kernel == nullptr) throw InputError("the kernel of " + offer.operation + " is null");
    subject->offer(operation, std::bind_front(call_c_kernel, offer.kernel), limits_of(offer));
  }
  return subject;
}

}  // namespace kernlaw
