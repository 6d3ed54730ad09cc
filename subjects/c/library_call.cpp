#include <fmt/format.h>

#include <deque>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "subjects/c/library.hpp"
#include "subjects/c/nearest_double.hpp"

namespace kernlaw {
namespace {

static_assert(KERNLAW_INVALID_ARGUMENT == static_cast<int>(Refusal::invalid_argument));

/// In the order of KERNLAW_TENSOR to KERNLAW_TAPE.
using CValue =
    std::variant<kernlaw_tensor, std::int64_t, float, kernlaw_list, kernlaw_rational, kernlaw_tape>;
constexpr std::array<std::string_view, 6> getters{"tensor", "index", "scalar", "list", "rational", "tape"};

kernlaw_tensor c_tensor(const View& view) {
  kernlaw_tensor tensor{address_of(view),
                        c_dtype(view.element),
                        static_cast<std::int32_t>(view.shape.size()),
                        static_cast<std::int64_t>(cell_count(view.shape)),
                        {},
                        {}};
  std::ranges::copy(view.shape, tensor.shape);
  std::ranges::copy(view.strides, tensor.strides);
  return tensor;
}

kernlaw_list c_list(std::span<const Index> items) { return {std::ssize(items), items.data()}; }

kernlaw_list c_digits(const mpz_class& number) {
  return c_list({mpz_limbs_read(number.get_mpz_t()), mpz_size(number.get_mpz_t())});
}

class CCall : public kernlaw_call {
 public:
  explicit CCall(const Invocation& call) : kernlaw_call{get_from, result_from}, call_(call) {
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      values_.emplace_back(
          call.operation->parameters[i].name,
          std::visit([&](const auto& value) { return converted(value); }, call.arguments[i]));
    }
    for (const View& view : call.results) results_.push_back(c_tensor(view));
    for (std::size_t i = 0; i < call.operation->results.size(); ++i)
      values_.emplace_back(call.operation->results[i], results_[i]);
  }

  Reply reply(int status) {
    if (status < KERNLAW_FAILED || status > KERNLAW_INVALID_ARGUMENT)
      note_misuse(fmt::format("the kernel returned {}, which is no status of kernlaw/subject.h", status));
    if (status == KERNLAW_FAILED) note_misuse("the kernel returned KERNLAW_FAILED");
    if (!misuse_.empty()) return {.status = Reply::Status::error, .message = misuse_};
    if (status == KERNLAW_DECLINED) return Reply::decline();
    if (status == KERNLAW_DONE) return {.shapes = std::move(shapes_)};
    return Reply::refuse(status == KERNLAW_REFUSED ? Refusal::unnamed : static_cast<Refusal>(status));
  }

 private:
  static const void* get_from(kernlaw_call* call, const char* name, int type) {
    return static_cast<CCall*>(call)->value(name == nullptr ? "" : name, type);
  }
  static const kernlaw_tensor* result_from(kernlaw_call* call, std::int64_t which, int rank,
                                           const std::int64_t* shape) {
    return static_cast<CCall*>(call)->shaped(which, rank, shape);
  }

  static CValue converted(Index index) { return static_cast<std::int64_t>(index); }
  static CValue converted(Scalar scalar) { return float_of(scalar.word); }
  static CValue converted(const Shape& shape) { return c_list(shape); }
  static CValue converted(const Ids& ids) { return c_list(ids); }
  static CValue converted(const Natural& number) { return c_digits(number); }
  static CValue converted(const View& view) { return c_tensor(view); }
  static CValue converted(const Rational& number) {
    return kernlaw_rational{nearest_double(number), number < 0, c_digits(number.get_num()),
                            c_digits(number.get_den())};
  }
  CValue converted(const TapeView& tape) {
    for (const EntryView& entry : tape) {
      std::vector<kernlaw_tensor>& tensors = entry_tensors_.emplace_back();
      for (const View& saved : entry.saved) tensors.push_back(c_tensor(saved));
      tensors.push_back(c_tensor(entry.value));
      if (entry.grad) tensors.push_back(c_tensor(*entry.grad));
      entries_.push_back({c_list(entry.operands), c_list(entry.recorded_shape), &tensors[entry.saved.size()],
                          entry.grad ? &tensors.back() : nullptr, std::ssize(entry.saved), tensors.data()});
    }
    return kernlaw_tape{std::ssize(entries_), entries_.data()};
  }

  const void* value(std::string_view name, int type) {
    // Zeros are a value of every type, which the kernel can read on its way to returning.
    static const kernlaw_tensor nothing{};
    const auto found = std::ranges::find(values_, name, &NamedValue::first);
    if (found == values_.end()) {
      std::vector<std::string> names;
      for (const NamedValue& known : values_) names.emplace_back(known.first);
      note_misuse(unknown_name("argument", name, names));
    } else if (static_cast<int>(found->second.index()) + KERNLAW_TENSOR != type) {
      note_misuse(
          fmt::format("{} must be read with kernlaw_get_{}", name, getters.at(found->second.index())));
    } else {
      return std::visit([](const auto& held) -> const void* { return &held; }, found->second);
    }
    // The kernel may well crash on what it gets, and then only what was printed is shown.
    fmt::print(stderr, "{}\n", misuse_);
    return &nothing;
  }

  const kernlaw_tensor* shaped(std::int64_t which, int rank, const std::int64_t* extents) {
    if (which < 0 || which >= std::ssize(results_)) {
      note_misuse(fmt::format("{} has no result number {}", call_.operation->name, which));
      return nullptr;
    }
    if (rank < 0 || rank > KERNLAW_MAX_RANK ||
        std::any_of(extents, extents + rank, [](auto n) { return n < 0; })) {
      note_misuse("a result has a negative extent, or a rank that is not from 0 to 8");
      return nullptr;
    }
    shapes_.resize(results_.size());
    Shape& shape = shapes_[which].emplace();
    for (int axis = 0; axis < rank; ++axis) shape.push_back(extents[axis]);
    return shape == call_.results[which].shape ? &results_[which] : nullptr;
  }

  void note_misuse(std::string what) {
    if (misuse_.empty()) misuse_ = std::move(what);
  }

  using NamedValue = std::pair<std::string_view, CValue>;

  const Invocation& call_;
  std::vector<NamedValue> values_;
  std::vector<kernlaw_tensor> results_;
  std::vector<kernlaw_entry> entries_;
  std::deque<std::vector<kernlaw_tensor>> entry_tensors_;
  std::vector<std::optional<Shape>> shapes_;
  std::string misuse_;
};

}  // namespace

Reply call_c_kernel(kernlaw_kernel kernel, const Invocation& call) {
  CCall c_call(call);
  return c_call.reply(kernel(&c_call));
}

}  // namespace kernlaw
