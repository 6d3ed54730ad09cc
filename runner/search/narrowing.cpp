#include "runner/search/narrowing.hpp"

#include <fmt/format.h>

#include "core/advice.hpp"
#include "core/limits.hpp"
#include "core/room.hpp"
#include "core/text.hpp"
#include "formulas/library.hpp"
#include "formulas/reference.hpp"
#include "laws/spec/families.hpp"
#include "runner/cli/option_values.hpp"

namespace kernlaw {
namespace {

using Operations = std::vector<const Operation*>;
using Offers = std::map<const Operation*, Limits>;

class NarrowedSubject : public Subject {
 public:
  NarrowedSubject(std::unique_ptr<Subject> whole, SubjectInfo info)
      : whole_(std::move(whole)), info_(std::move(info)) {}

  const SubjectInfo& info() const override { return info_; }
  Reply run(const Invocation& call) override { return whole_->run(call); }
  void restart() override { whole_->restart(); }
  void set_patient(bool patient) override { whole_->set_patient(patient); }
  std::span<float> shared_buffer(Index cells) override { return whole_->shared_buffer(cells); }
  double processor_seconds() override { return whole_->processor_seconds(); }

 private:
  std::unique_ptr<Subject> whole_;
  SubjectInfo info_;
};

bool names_all(const Narrowing& narrowing) { return std::ranges::count(narrowing.operations, "all") > 0; }
bool names_some(const Narrowing& narrowing) { return !narrowing.operations.empty() && !names_all(narrowing); }

/// Runs `step`, and adds the option and the signatures to its error.
void blaming(const std::string& option, const Operations& operations, const std::function<void()>& step) {
  try {
    step();
  } catch (const InputError& error) {
    std::string message = fmt::format("{:.200}: {}", option, error.what());
    for (const Operation* operation : operations) message += "\n  " + show(signature_of(*operation));
    throw InputError(message);
  }
}

void require_some_has(const Operations& operations, const std::string& axis) {
  std::vector<const Signature*> signatures;
  for (const Operation* operation : operations) {
    if (has_axis(signature_of(*operation), axis)) return;
    signatures.push_back(&signature_of(*operation));
  }
  throw InputError(unknown_axis(axis, signatures));
}

/// A shape goes only to the operations that have all its axes, so with none it would never be tried.
void require_one_has_all(const Operations& operations, const std::vector<AxisLimit>& extents) {
  const auto has_all = [&](const Operation* operation) {
    return std::ranges::all_of(
        extents, [&](const AxisLimit& limit) { return has_axis(signature_of(*operation), limit.axis); });
  };
  if (std::ranges::none_of(operations, has_all))
    throw InputError("no one operation has all these axes; give each operation a shape of its own");
}

/// The fewest cells that an operand can have within the limits, other than by an axis that happens to be 0.
Index fewest_cells(const Limits& limits, const Signature& signature, const Operand& operand) {
  if (const Axes* axes = operand.get<Axes>()) {
    Shape shape;
    for (const std::string& axis : *axes)
      shape.push_back(named_range(limits, signature, axis).least_with_cells());
    return cell_count(shape);
  }
  if (&operand != placed_operand(signature)) return 0;
  Index fewest = UINT64_MAX;
  for (std::size_t rank = 0; rank <= max_rank; ++rank) {
    if (!takes_rank(limits, operand.name, rank)) continue;
    Shape shape;
    for (std::size_t axis = 0; axis < rank; ++axis)
      shape.push_back(place_range(limits, operand.name, axis, rank).least_with_cells());
    fewest = std::min(fewest, cell_count(shape));
  }
  return fewest;
}

/// A large tensor is cheaper if it has many independent slices, since a few distinct ones make it.
Index bytes_for_each_cell(const Limits& limits, const Operation& operation, const Operand& operand) {
  constexpr Index many_slices = 64;
  if (formulas::reference_of(operation) != nullptr) return bytes_for_a_cell_of_a_reference;
  const Signature& signature = signature_of(operation);
  const Axes* own = operand.get<Axes>();
  Shape slices;
  for (const std::size_t axis : gen::independent_axes(operation)) {
    if (own != nullptr && std::ranges::count(*own, signature.axes[axis]) > 0)
      slices.push_back(named_range(limits, signature, signature.axes[axis]).least_with_cells());
  }
  return cell_count(slices) >= many_slices ? bytes_for_a_repeated_cell : bytes_for_a_cell;
}

/// Adds the limits on axes that the operation has, and throws if they leave no call that can be sent.
void add_axes(Limits& limits, const Operation& operation, const std::vector<AxisLimit>& axes,
              Index most_cells) {
  const Signature& signature = signature_of(operation);
  const std::size_t before = limits.axes.size();
  std::ranges::copy_if(axes, std::back_inserter(limits.axes),
                       [&](const AxisLimit& limit) { return has_axis(signature, limit.axis); });
  if (limits.axes.size() == before) return;
  check_axes(limits, signature);
  for (const auto* operands : {&signature.parameters, &signature.outputs}) {
    for (const Operand& operand : *operands) {
      const Index cells = fewest_cells(limits, signature, operand);
      require_room(cells, operand.name, bytes_for_each_cell(limits, operation, operand));
      if (cells > most_cells && operands == &signature.parameters)
        throw InputError(
            fmt::format("{} would have {} cells, past {}", operand.name, cells, advise("max-cells")));
    }
  }
}

bool can_be_fixed(const Parameter& parameter) {
  return parameter.kind != Kind::tensor && parameter.kind != Kind::updated && parameter.kind != Kind::tape;
}

void require_some_takes(const Operations& operations, const std::string& argument) {
  std::vector<std::string> names;
  bool is_a_tensor = false;
  for (const Operation* operation : operations) {
    for (const Parameter& parameter : operation->parameters) {
      if (parameter.name == argument && can_be_fixed(parameter)) return;
      is_a_tensor = is_a_tensor || parameter.name == argument;
      if (can_be_fixed(parameter) && std::ranges::count(names, parameter.name) == 0)
        names.emplace_back(parameter.name);
    }
  }
  if (is_a_tensor) throw InputError(argument + " is a tensor, and only other arguments can be fixed");
  throw InputError(unknown_name("argument", argument, names));
}

void add_fixed(Limits& limits, const Operation& operation, const Assignment& assignment) {
  const std::optional<std::size_t> place = operation.find(assignment.name);
  if (!place || !can_be_fixed(operation.parameters[*place])) return;
  const FixedArgument fixed = parse_fixed(operation, operation.parameters[*place], assignment.value);
  const Operand& parameter = signature_of(operation).parameters[*place];
  if (parameter.kind == Kind::position || parameter.kind == Kind::count) {
    const Index least = parameter.range().least;
    const Index most = std::min(parameter.range().most, limits.max_index);
    if (std::get<Index>(fixed.value) < least || std::get<Index>(fixed.value) > most)
      throw InputError(fmt::format("{} must be from {} to {}", fixed.name, least, most));
  }
  const FixedArgument* earlier = fixed_argument(limits, fixed.name);
  if (earlier != nullptr && *earlier != fixed) throw InputError(fixed.name + " already has another value");
  if (earlier == nullptr) limits.fixed.push_back(fixed);
}

/// With a step of 0, say, only refusals would be checked, and a kernel that computes nothing would conform.
void require_valid_calls(const Limits& limits, const Operation& operation) {
  const auto law = std::ranges::find(all_laws(), std::string(operation.name) + "_cells", &Law::name);
  if (limits.fixed.empty() || law == all_laws().end() || !law->cases.draw) return;
  const gen::Scope scope{limits};
  for (Index turn = 0; turn < 1000; ++turn) {
    gen::Draw draw(turn, gen::Size::small, turn, scope);
    Call call = law->cases.draw(draw);
    set_fixed_arguments(limits, call);
    if (within(limits, call) && laws::is_valid(call)) return;
  }
  throw InputError("found no valid call that meets: " + join(describe(limits), "; "));
}

/// Narrows the offers of these operations, and holds each shape to what is left.
void narrow_offers(Offers& offers, const Operations& operations, const Settings& settings) {
  const auto for_each_offer = [&](const std::string& option, const auto& step) {
    for (const Operation* operation : operations) {
      if (offers.contains(operation))
        blaming(option, {operation}, [&] { step(offers.at(operation), *operation); });
    }
  };
  for (const std::string& text : settings.narrowing.axes) {
    AxisLimit limit;
    blaming(advise("axis") + " " + text, operations, [&] {
      limit = parse_axis_limit(text);
      require_some_has(operations, limit.axis);
    });
    for_each_offer(advise("axis") + " " + text, [&](Limits& limits, const Operation& operation) {
      add_axes(limits, operation, {limit}, settings.max_cells);
    });
  }
  for (const std::string& text : settings.narrowing.values) {
    Assignment assignment;
    blaming(advise("set") + " " + text, operations, [&] {
      assignment = parse_assignment(text, "ARGUMENT=VALUE");
      require_some_takes(operations, assignment.name);
    });
    for_each_offer(advise("set") + " " + text, [&](Limits& limits, const Operation& operation) {
      add_fixed(limits, operation, assignment);
    });
  }
  for (const std::string& text : settings.narrowing.shapes) {
    std::vector<AxisLimit> extents;
    blaming(advise("shape") + " " + text, operations, [&] {
      for (const auto& [axis, extent] : parse_extents(text)) {
        require_some_has(operations, axis);
        extents.push_back({axis, extent, extent});
      }
      require_one_has_all(operations, extents);
    });
    for_each_offer(advise("shape") + " " + text, [&](Limits limits, const Operation& operation) {
      add_axes(limits, operation, extents, settings.max_cells == max_cells ? cell_limit : settings.max_cells);
    });
  }
  for_each_offer(advise("set"), require_valid_calls);
}

/// The public operations that the subject offers and the laws call.
Operations operations_called(const Offers& offers, const std::vector<const Law*>& laws) {
  Operations called;
  for (const Operation* operation : all_operations()) {
    const auto calls = [&](const Route& route) { return std::ranges::count(route.uses, operation) > 0; };
    const auto may_call = [&](const Law* law) { return std::ranges::any_of(law->routes, calls); };
    if (!operation->inner && offers.contains(operation) && std::ranges::any_of(laws, may_call))
      called.push_back(operation);
  }
  return called;
}

}  // namespace

std::vector<const Operation*> named_operations(const Narrowing& narrowing) {
  Operations named;
  for (const std::string& text : narrowing.operations) {
    if (text == "all") continue;
    const bool has_function = text.find('=') != std::string::npos;
    const Operation& operation =
        operation_named(has_function ? parse_assignment(text, "NAME=FUNCTION").name : text);
    if (operation.inner)
      throw InputError(fmt::format("{} is an inner definition, not an operation", operation.name));
    if (std::ranges::count(named, &operation) == 0) named.push_back(&operation);
  }
  return named;
}

std::map<std::string, std::string> named_functions(const Narrowing& narrowing) {
  std::map<std::string, std::string> functions;
  for (const std::string& text : narrowing.operations) {
    if (text.find('=') == std::string::npos) continue;
    const auto [name, function] = parse_assignment(text, "NAME=FUNCTION");
    const std::string& first = functions.try_emplace(name, function).first->second;
    if (first != function) throw InputError(fmt::format("--op {} is both {} and {}", name, first, function));
  }
  return functions;
}

bool is_named(const Narrowing& narrowing, const Law& law) {
  if (!names_some(narrowing)) return true;
  const Operations named = named_operations(narrowing);
  const auto is_among = [&](const Operation* operation) { return std::ranges::count(named, operation) > 0; };
  return std::ranges::any_of(law.routes, [&](const Route& route) {
    return !route.uses.empty() && std::ranges::all_of(route.uses, is_among);
  });
}

void require_named(Settings& settings, const SubjectInfo& subject) {
  const Operations named = named_operations(settings.narrowing);
  for (const Operation* operation : all_operations()) {
    const bool is_offered = !operation->inner && subject.offers.contains(operation);
    const bool is_due =
        std::ranges::count(named, operation) > 0 || (is_offered && names_all(settings.narrowing));
    if (is_due && std::ranges::count(settings.required, operation) == 0)
      settings.required.push_back(operation);
  }
}

void settle_formulas(Settings& settings) {
  if (!settings.formulas.tensor_types.empty())
    set_tensor_types(settings.formulas.tensor_types,
                     names_some(settings.narrowing) ? named_operations(settings.narrowing) : Operations{});
  for (const Operation*& operation : settings.required) operation = &operation_named(operation->name);
}

void check_narrowing(const Settings& settings) {
  if (!names_some(settings.narrowing)) return;
  const Operations named = named_operations(settings.narrowing);
  Offers widest;
  for (const Operation* operation : named) widest[operation] = Limits{};
  narrow_offers(widest, named, settings);
}

void require_a_kernel(const Settings& settings) {
  if (settings.subjects != Settings{}.subjects) return;
  const SubjectOptions options = subject_options_of(settings);
  const std::unique_ptr<Subject> impl = open_in_process("impl");
  for (const Operation* operation : all_operations()) {
    if (operation->inner || impl->info().offers.contains(operation)) continue;
    const bool is_users = is_formula(*operation) && !formulas::is_shipped(formulas::program_of(*operation));
    const bool has_law_named = std::ranges::any_of(settings.laws, [&](const std::string& name) {
      const auto law = std::ranges::find(all_laws(), name, &Law::name);
      return law != all_laws().end() && law->cases.operation == operation;
    });
    if (is_users || has_law_named || options.asks_for(*operation)) {
      throw InputError(fmt::format(
          "there is no kernel of {} to check, as only the oracle has it; name yours with --subject",
          operation->name));
    }
  }
}

std::vector<std::map<std::string, Index>> shapes_of(const Narrowing& narrowing) {
  std::vector<std::map<std::string, Index>> shapes;
  for (const std::string& text : narrowing.shapes) {
    try {
      shapes.push_back(parse_extents(text));
    } catch (const InputError&) {
      continue;  // It is refused once the operations are known, and their signatures can be shown.
    }
  }
  return shapes;
}

SubjectOptions subject_options_of(const Settings& settings) {
  SubjectOptions options = settings.subject_options;
  if (names_all(settings.narrowing)) options.asked.emplace("all");
  for (const Operation* operation : named_operations(settings.narrowing))
    options.asked.emplace(operation->name);
  for (const Operation* operation : settings.required) options.asked.emplace(operation->name);
  return options;
}

std::unique_ptr<Subject> open_narrowed(const std::string& name, const Settings& settings,
                                       const std::vector<const Law*>& laws) {
  const SubjectOptions options = subject_options_of(settings);
  std::unique_ptr<Subject> subject = open_subject(name, options);
  SubjectInfo info = subject->info();
  info.wants_fences = options.fence.value_or(true);
  for (const auto& [operation, limits] : subject->info().offers) {
    if (!info.is_ours || !is_formula(*operation) || options.asks_for(*operation)) continue;
    info.offers.erase(operation);
    info.unusable[operation] = not_asked_for;
  }
  if (settings.narrowing == Narrowing{} && info.offers.size() == subject->info().offers.size() &&
      info.wants_fences == subject->info().wants_fences)
    return subject;
  const bool is_listed = names_some(settings.narrowing);
  const Operations operations =
      is_listed ? named_operations(settings.narrowing) : operations_called(info.offers, laws);
  for (const auto& [operation, limits] : subject->info().offers) {
    if (!is_listed || std::ranges::count(operations, operation) > 0) continue;
    info.offers.erase(operation);
    if (!operation->inner) info.unusable[operation] = left_out_by_op;
  }
  for (auto& [operation, reason] : info.unusable) {
    if (is_listed && reason == not_asked_for) reason = left_out_by_op;
  }
  narrow_offers(info.offers, operations, settings);
  return std::make_unique<NarrowedSubject>(std::move(subject), std::move(info));
}

}  // namespace kernlaw
