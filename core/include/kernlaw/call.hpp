// A call of an operation as a value, and the subjects that answer calls.
#pragma once

#include <gmpxx.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>

#include "kernlaw/tensor.hpp"

namespace kernlaw {

/// Input that kernlaw cannot use. The message names the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Natural = mpz_class;
using Rational = mpq_class;
using Ids = std::vector<Index>;

/// A float32 argument that is not a tensor.
struct Scalar {
  Word word = 0;
  /// The number that was given, if `word` is only its rounding. A formula admits a kernel that uses either.
  std::optional<double> given{};
  bool operator==(const Scalar&) const = default;
};

/// The type of a parameter, and in the comments what holds its value.
enum class Kind : std::uint8_t {
  tensor,       // Tensor
  updated,      // Tensor, written in place
  tape,         // Tape, whose values may be written in place
  axis,         // Index below 2^32
  position,     // Index below 2^32, along an axis
  count,        // Index below 2^32
  flag,         // Index, 0 or 1
  shape,        // Shape
  permutation,  // Shape
  ids,          // Ids
  scalar,       // Scalar
  natural,      // Natural
  rational,     // Rational
};

struct Parameter {
  std::string_view name;
  Kind kind;
};

struct Signature;

struct Operation {
  std::string_view name;
  std::vector<Parameter> parameters;
  /// The names of the tensors that it returns.
  std::vector<std::string_view> results;
  /// An inner definition of the specification. These are not part of the stable interface.
  bool inner = false;
  /// For kernlaw's own use.
  const Signature* signature = nullptr;

  /// Where a parameter stands, if there is one of that name.
  std::optional<std::size_t> find(std::string_view parameter) const {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].name == parameter) return i;
    }
    return std::nullopt;
  }
};

/// Throws InputError, with the nearest name, if there is no such operation.
const Operation& operation_named(std::string_view name);

/// An operation and its arguments, in the order of its parameters. T is Tensor or View.
template <class T>
struct BasicCall {
  using Value = std::variant<Index, Scalar, Shape, Ids, Natural, Rational, T, std::vector<BasicEntry<T>>>;

  const Operation* operation = nullptr;
  std::vector<Value> arguments;
  Arrangement arrangement{};

  template <class V>
  const V& get(std::string_view name) const {
    return std::get<V>(arguments.at(operation->find(name).value()));
  }
  template <class V>
  V& get(std::string_view name) {
    return std::get<V>(arguments.at(operation->find(name).value()));
  }
  const T& tensor(std::string_view name) const { return get<T>(name); }
  Index index(std::string_view name) const { return get<Index>(name); }
  Word word(std::string_view name) const { return get<Scalar>(name).word; }
  const Shape& shape(std::string_view name = "shape") const { return get<Shape>(name); }
  const Ids& ids(std::string_view name) const { return get<Ids>(name); }
  const Natural& natural(std::string_view name) const { return get<Natural>(name); }
  const Rational& rational(std::string_view name) const { return get<Rational>(name); }
  const std::vector<BasicEntry<T>>& tape() const { return get<std::vector<BasicEntry<T>>>("tape"); }

  bool operator==(const BasicCall&) const = default;
};

using Call = BasicCall<Tensor>;
using Value = Call::Value;

/// For example make_call(operation_named("select"), x, Index{0}, Index{2}).
template <class... Arguments>
Call make_call(const Operation& operation, Arguments&&... arguments) {
  Call call{&operation, {}};
  call.arguments.reserve(sizeof...(arguments));
  (call.arguments.emplace_back(std::forward<Arguments>(arguments)), ...);
  return call;
}

/// What a call gave.
struct Outcome {
  std::optional<Refusal> refusal;
  /// The results unless it was refused; or the tensors updated in place; or each tape entry's value.
  std::vector<Tensor> tensors;
  /// The results of inner definitions that give numbers or extents.
  std::vector<Natural> numbers;
};

/// A call as a subject receives it. Every view points into `buffer`.
struct Invocation : BasicCall<View> {
  /// Poisoned tensors to fill, of the right shapes; empty ones if the call is invalid. They are contiguous
  /// unless the subject has Limits::out_layouts.
  /// With a tape there is one for each entry: the output buffer for its value if the step changes its shape.
  std::vector<View> results;
  /// In a 16-bit type, each float holds two cells.
  std::span<float> buffer;
  /// The pages of the buffer that are to be unmapped during the call, if any.
  std::span<float> unmapped{};
  /// A place in SubjectInfo::ways.
  std::size_t way = 0;
  /// If a tensor has a far stride, the buffer is sparse, and these are its live segments: whole pages, in
  /// order. The holes between them must not be touched.
  std::vector<std::span<float>> segments{};
};

struct Reply {
  enum class Status : std::uint8_t { done, refused, declined, error, changed_mode, crashed, hung };
  enum class Retry : std::uint8_t { no, with_more_time, with_fresh_memory };

  Status status = Status::done;
  Refusal refusal = Refusal::unnamed;
  /// The shapes that the subject worked out for its results, if it does. It writes no result of another
  /// shape than it was given. With a tape, a shape says that the entry's value moved to its result.
  std::vector<std::optional<Shape>> shapes;
  std::vector<Natural> numbers;
  std::string message;
  /// For kernlaw's own use: a subject in another process may ask for the call again, before it is blamed.
  Retry retry = Retry::no;
  /// For kernlaw's own use: the byte of a sparse shared buffer that starts the first page touched in a hole.
  std::optional<Index> touched_hole{};

  static Reply refuse(Refusal why = Refusal::unnamed) { return {Status::refused, why, {}, {}, {}}; }
  static Reply decline() { return {Status::declined, {}, {}, {}, {}}; }
};

/// The ways in which a tensor may differ from a contiguous, aligned one of its own.
enum LayoutTrait : unsigned {
  offset_layout = 1,
  permuted_layout = 2,
  stepped_layout = 4,
  reversed_layout = 8,
  broadcast_layout = 16,
  aliased_layout = 32,
  any_layout = 63,
  /// Only for Limits: the stepped layouts whose innermost stride is 1. With an alignment, and without the
  /// other stepped layouts, every row of every tensor is aligned.
  padded_layout = 64,
};

/// Extents that must be multiples of `factor`.
struct Multiple {
  Index factor = 1;
  /// The tensor argument that it holds for; all of them if empty.
  std::string argument;
  /// The axis, from the end if negative; all of them if absent.
  std::optional<int> axis;

  bool operator==(const Multiple&) const = default;
};

/// The extents that a kernel takes on one axis.
struct AxisLimit {
  /// Its name in the signature, or where the rank varies its place in the first tensor, such as "0" or "-1".
  std::string axis;
  Index min = 0;
  Index max = UINT32_MAX;
  Index multiple_of = 1;

  bool operator==(const AxisLimit&) const = default;
};

/// An argument that is no tensor, and the one value that it may have.
struct FixedArgument {
  std::string name;
  Value value;
  /// For an axis: the value counts back from the rank, so that 1 is the last.
  bool from_end = false;

  bool operator==(const FixedArgument&) const = default;
};

/// The calls of one operation that a subject takes. No other is sent to it.
struct Limits {
  unsigned layouts = any_layout;
  /// In bytes, of each view's data pointer. It is never less aligned than its cells' type.
  Index alignment = 1;
  /// Bit r is set if the first tensor argument may have rank r.
  unsigned ranks = (2U << max_rank) - 1;
  Index min_extent = 0;
  Index max_extent = UINT32_MAX;
  std::vector<Multiple> multiples;
  /// All tensor arguments have one shape.
  bool same_shape = false;
  /// False for a raw kernel, which gets only valid calls.
  bool validates = true;
  std::vector<AxisLimit> axes{};
  /// The LayoutTraits that a result may have. With none it is contiguous. An aliased one lies in an input.
  unsigned out_layouts = 0;
  /// The largest position, step or count. Below the default, it rules out far strides too.
  Index max_index = UINT32_MAX;
  std::vector<FixedArgument> fixed{};

  bool operator==(const Limits&) const = default;
};

struct SubjectInfo {
  std::map<const Operation*, Limits> offers;
  /// What a report should record: a library's version, its threads.
  std::map<std::string, std::string> details;
  /// Its inner definitions take and give numbers past 2^64.
  bool unbounded = false;
  /// It is `oracle` or `impl`, for which laws that call no subject count too.
  bool is_ours = false;
  /// It takes calls that have a Fence, and such calls are to be drawn for it.
  bool takes_fences = true;
  bool wants_fences = true;
  /// Why an operation that it has cannot be called. If it is offered, a law that needs it is a usage error.
  std::map<const Operation*, std::string> unusable{};
  /// The types that its public operations take. No other is sent to it. Unless a run names its types, they
  /// are these; for `oracle` and `impl`, float32 alone.
  std::vector<Element> elements{Element::float32};
  /// For a kernel that can be called in several ways, a phrase for each: "with out". Every way is tried.
  std::map<const Operation*, std::vector<std::string>> ways{};
  /// It takes calls whose buffer is sparse.
  bool takes_sparse = true;
  /// It unmaps a fence's page itself, and so crashes there. Otherwise the page is a hole that we watch.
  bool unmaps_fences = false;
  /// It works on the buffer that it is given, wherever that lies.
  bool is_in_process = true;
};

/// Whatever is being checked. One object is used by one thread at a time.
class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  virtual const SubjectInfo& info() const = 0;
  virtual Reply run(const Invocation& call) = 0;
  /// Forgets every earlier call, if it can.
  virtual void restart() {}
  /// While false, a call counts as hung as soon as it is far slower than any that was answered.
  virtual void set_patient(bool /*patient*/) {}
  /// Where to lay out the next call so that it need not be copied, if there is such a place.
  virtual std::span<float> shared_buffer(Index /*cells*/) { return {}; }
  /// The processor time that its process has used so far, or 0 if that is not known.
  virtual double processor_seconds() { return 0; }
};

using Kernel = std::function<Reply(const Invocation&)>;

/// A subject made of functions in this process.
class KernelSubject : public Subject {
 public:
  /// Offers an operation, or replaces its kernel.
  void offer(const Operation& operation, Kernel kernel, Limits limits = {}) {
    kernels_[&operation] = std::move(kernel);
    info_.offers[&operation] = std::move(limits);
  }
  const SubjectInfo& info() const override { return info_; }
  SubjectInfo& info() { return info_; }
  Reply run(const Invocation& call) override { return kernels_.at(call.operation)(call); }

 private:
  SubjectInfo info_;
  std::map<const Operation*, Kernel> kernels_;
};

}  // namespace kernlaw
