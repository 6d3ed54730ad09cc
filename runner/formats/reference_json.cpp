#include "runner/formats/reference_json.hpp"

#include <fmt/format.h>

#include "core/operations.hpp"
#include "oracle/freedoms.hpp"
#include "oracle/intervals/interval_output.hpp"

namespace kernlaw {
namespace {

const Json& member_or_empty(const Json& object, std::string_view key) {
  static const Json empty = Json::object();
  return object.contains(key) ? member(object, key) : empty;
}

double real_of(const Json& json, std::string_view what) {
  if (!json.is_number()) throw InputError(fmt::format("{} must be a number", what));
  return json.get<double>();
}

std::vector<float> floats_of(const Json& json, std::string_view what) {
  std::vector<float> numbers;
  for (const Json& number : list_of(json, what)) numbers.push_back(static_cast<float>(real_of(number, what)));
  return numbers;
}

std::vector<std::size_t> axes_from_json(const Json& json, const formulas::Program& program) {
  std::vector<std::size_t> axes;
  for (const std::string& name : texts_of(json, "axes")) {
    axes.push_back(std::ranges::find(program.axes, name) - program.axes.begin());
    if (axes.back() == program.axes.size()) throw InputError(name + " is no axis of the heading");
  }
  return axes;
}

formulas::Outline outline_from_json(const Json& json, const formulas::Program& program) {
  formulas::Outline outline{.overhead = real_of(member(json, "overhead"), "overhead"),
                            .numbers = floats_of(member(json, "numbers"), "numbers"),
                            .sums_in_a_row = index_of(member(json, "sums_in_a_row"), "sums_in_a_row"),
                            .quantises = member(json, "quantises") == true};
  for (const Json& term : list_of(member(json, "work"), "work"))
    outline.work.push_back(
        {real_of(member(term, "steps"), "steps"), axes_from_json(member(term, "axes"), program)});
  for (const Json& sides : list_of(member(json, "products"), "products")) {
    const std::vector<std::size_t> axes = axes_from_json(sides, program);
    if (axes.size() == 3 && std::ranges::max(axes) < program.parameter_axes) outline.products.push_back(axes);
  }
  return outline;
}

formulas::CellHints hints_from_json(const Json& json, Operand& parameter) {
  formulas::CellHints hints;
  if (json.contains("scale")) hints.scale = static_cast<float>(real_of(json["scale"], "scale"));
  if (json.contains("least")) hints.least = static_cast<float>(real_of(json["least"], "least"));
  if (json.contains("quantiles")) hints.quantiles = floats_of(json["quantiles"], "quantiles");
  if (json.contains("choices")) parameter.choices = texts_of(json["choices"], "choices");
  parameter.is_contiguous = json.contains("contiguous") && json["contiguous"] == true;
  return hints;
}

/// Axes take their labels as names, so that options and reports use the user's words.
void apply_labels(const Json& labels, formulas::Program& program) {
  const auto rename = [&](std::string& axis) {
    if (labels.contains(axis)) axis = text_of(labels[axis], "a label");
  };
  std::ranges::for_each(program.axes, rename);
  for (auto* operands : {&program.parameters, &program.results}) {
    for (Operand& operand : *operands) {
      if (labels.contains(operand.name)) operand.label = text_of(labels[operand.name], "a label");
      if (auto* axes = std::get_if<Axes>(&operand.constraint)) std::ranges::for_each(*axes, rename);
    }
  }
}

std::vector<Value> arguments_from_json(const Json& json, const std::vector<Operand>& parameters,
                                       const TensorReader& read_tensor) {
  if (list_of(json, "arguments").size() != parameters.size())
    throw InputError("a recording has not one argument for each parameter");
  std::vector<Value> arguments;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Operand& parameter = parameters[i];
    if (parameter.is_tensor()) {
      arguments.emplace_back(read_tensor(json[i]));
    } else if (parameter.kind == Kind::scalar) {
      arguments.emplace_back(Scalar{word_of(static_cast<float>(real_of(json[i], parameter.name)))});
    } else {
      arguments.emplace_back(index_of(json[i], parameter.name));
    }
  }
  return arguments;
}

std::vector<Tensor> tensors_from_json(const Json& json, const TensorReader& read_tensor) {
  std::vector<Tensor> tensors;
  for (const Json& tensor : list_of(json, "tensors")) tensors.push_back(read_tensor(tensor));
  return tensors;
}

oracle::Selection selection_from_json(const Json& json, const TensorReader& read_tensor) {
  return {.output = index_of(member(json, "output"), "output"),
          .low = read_tensor(member(json, "low")),
          .high = read_tensor(member(json, "high")),
          .count = index_of(member(json, "count"), "count"),
          .is_sorted = member(json, "sorted") == true,
          .places = read_tensor(member(json, "places"))};
}

/// Forks are stored as a table of float32 numbers, with a row for each cell. A position is cut in two, so
/// that it stays exact.
enum ForkColumn : std::uint8_t {
  starts_fork,
  output_place,
  position_high,
  position_low,
  first_end,
  fork_columns = 8
};
constexpr Index position_base = 1 << 16;

std::vector<oracle::Fork> forks_from_table(const Tensor& table, const std::vector<Tensor>& own) {
  if (table.shape.size() != 2 || table.shape[1] != fork_columns || std::ranges::any_of(table.cells, is_nan))
    throw InputError("a recording's forks must be a table of 8 numbers in a row");
  std::vector<oracle::Fork> forks;
  for (Index row = 0; row < table.shape[0]; ++row) {
    const auto at = [&](Index column) { return float_of(table.cells[row * fork_columns + column]); };
    const auto index_below = [](double number, Index limit) {
      if (!(number >= 0 && number < static_cast<double>(limit)))
        throw InputError("a recording's forks do not fit its answers");
      return static_cast<Index>(number);
    };
    const Index output = index_below(at(output_place), own.size());
    if (forks.empty() || at(starts_fork) != 0) forks.emplace_back();
    forks.back().push_back(
        {.output = output,
         .position = index_below(double{at(position_high)} * position_base + at(position_low),
                                 own[output].cells.size()),
         .ranges = {{{at(first_end), at(first_end + 1)}, {at(first_end + 2), at(first_end + 3)}}}});
  }
  return forks;
}

Tensor table_of(const std::vector<oracle::Fork>& forks) {
  std::vector<Word> cells;
  for (const oracle::Fork& fork : forks) {
    for (const oracle::ForkedCell& cell : fork) {
      for (const Index whole : {Index{&cell == fork.data()}, Index{cell.output},
                                cell.position / position_base, cell.position % position_base})
        cells.push_back(word_of(static_cast<float>(whole)));
      for (const auto& [low, high] : cell.ranges) cells.insert(cells.end(), {word_of(low), word_of(high)});
    }
  }
  const Shape shape{cells.size() / fork_columns, Index{fork_columns}};
  return {shape, std::move(cells)};
}

bool is_consistent(const oracle::Selection& selection, const oracle::Recording& recording) {
  const Shape& among = selection.low.shape;
  if (among.size() != 2 || among != selection.high.shape || selection.count < 1 || selection.count > among[1])
    return false;
  const auto is_place = [&](Word place) {
    return float_of(place) >= 0 && float_of(place) < static_cast<double>(among[0] * selection.count);
  };
  return selection.output < recording.own.size() &&
         selection.places.shape == recording.own[selection.output].shape &&
         std::ranges::all_of(selection.places.cells, is_place) &&
         std::ranges::none_of(selection.low.cells, is_nan) &&
         std::ranges::none_of(selection.high.cells, is_nan);
}

/// The oracle indexes one by another, and a case file may hold anything.
void require_consistent(const oracle::Recording& recording) {
  if (!std::ranges::equal(recording.own, recording.truth, {}, &Tensor::shape, &Tensor::shape))
    throw InputError("a recording's answers differ in their shapes");
  const auto fits = [&](const oracle::Selection& selection) { return is_consistent(selection, recording); };
  if (recording.is_exact.size() != recording.own.size() || !std::ranges::all_of(recording.selections, fits))
    throw InputError("a recording's selections or exact results do not fit its answers");
  if (!recording.graph) return;
  const auto found = formulas::sizes_of(*recording.graph);
  if (const auto* misfit = std::get_if<formulas::Misfit>(&found))
    throw InputError("a recording's arguments do not fit its formula: " + misfit->cause);
  const formulas::Program& program = formulas::program_of(*recording.operation);
  std::vector<Shape> given;
  for (std::size_t i = 0; i < recording.own.size(); ++i) {
    if (recording.needs_graph(i)) given.push_back(recording.own[i].shape);
  }
  const auto shape_of = [&](std::size_t output) {
    return std::get<formulas::Sizes>(found).shape_of(program.definitions[output]);
  };
  if (!std::ranges::equal(given, program.outputs, {}, {}, shape_of))
    throw InputError("a recording's answers do not fit its formula");
}

Json tensors_json(const std::vector<Tensor>& tensors) {
  Json json = Json::array();
  for (const Tensor& tensor : tensors) json.push_back(to_json(tensor));
  return json;
}

Json recording_json(const oracle::Recording& recording) {
  Json json{{"own", tensors_json(recording.own)},
            {"truth", tensors_json(recording.truth)},
            {"exact", recording.is_exact},
            {"working", name_of(recording.working)},
            {"has_finite_inputs", recording.has_finite_inputs}};
  if (recording.op_freedoms != freedom::none) json["op_freedoms"] = names_of(recording.op_freedoms);
  for (const oracle::Selection& selection : recording.selections) {
    json["selections"].push_back({{"output", selection.output},
                                  {"low", to_json(selection.low)},
                                  {"high", to_json(selection.high)},
                                  {"count", selection.count},
                                  {"sorted", selection.is_sorted},
                                  {"places", to_json(selection.places)}});
  }
  if (!recording.forks.empty()) json["forks"] = to_json(table_of(recording.forks));
  if (!recording.graph) return json;
  json["formula"] = formulas::program_of(*recording.operation).source->text;
  json["formula_arguments"] = Json::array();
  for (const Value& argument : recording.graph->arguments)
    json["formula_arguments"].push_back(to_json(std::get<Tensor>(argument)));
  return json;
}

Json runs_json(const oracle::RecordedCall& call) {
  Json json = Json::array();
  for (const auto& [allowed, runs] : call.runs) {
    Json errors = Json::array();
    for (const std::vector<oracle::accuracy::ErrorSizes>& run : runs) {
      Json& numbers = errors.emplace_back(Json::array());
      // JSON has no infinity.
      for (const auto& [root_mean_square, worst, gain] : run) {
        for (const double size : {root_mean_square, worst, gain}) numbers.push_back(std::fmin(size, 1e300));
      }
    }
    json.push_back({{"allowed", names_of(allowed)}, {"errors", std::move(errors)}});
  }
  return json;
}

void read_runs(const Json& json, oracle::RecordedCall& call) {
  const std::size_t outputs = call.recording->own.size();
  for (const Json& kept : list_of(json, "runs")) {
    auto& runs = call.runs[freedoms_named(texts_of(member(kept, "allowed"), "allowed"))];
    for (const Json& numbers : list_of(member(kept, "errors"), "errors")) {
      if (list_of(numbers, "errors").size() != 3 * outputs)
        throw InputError("a run has three errors for each output");
      const auto number = [&](std::size_t i) { return real_of(numbers[i], "an error"); };
      auto& run = runs.emplace_back();
      for (std::size_t i = 0; i < 3 * outputs; i += 3)
        run.push_back({number(i), number(i + 1), number(i + 2)});
    }
  }
}

}  // namespace

formulas::Program reference_from_json(const Json& json, const TensorReader& read_tensor) {
  const auto source = std::make_shared<const formulas::Source>(
      formulas::Source{"its heading", text_of(member(json, "heading"), "heading")});
  formulas::Program program = formulas::checked_heading(formulas::syntax::parse(*source).front(), source);
  formulas::Reference reference{.convention = member(json, "convention").dump(),
                                .outline = outline_from_json(member(json, "outline"), program),
                                .notes = texts_of(member(json, "notes"), "notes")};
  for (Operand& parameter : program.parameters) {
    const Json& hints = member_or_empty(member(json, "draws"), parameter.name);
    reference.cells.push_back(hints_from_json(hints, parameter));
  }
  const Json& extents = member(json, "example_extents");
  for (const std::string& axis : program.axes)
    reference.example_extents.push_back(extents.contains(axis) ? index_of(extents[axis], axis, max_index)
                                                               : 0);
  Json stored = json;
  stored.erase("examples");
  reference.document = stored.dump();
  if (read_tensor && json.contains("examples"))
    reference.examples = arguments_from_json(json["examples"], program.parameters, read_tensor);
  apply_labels(member(json, "labels"), program);
  program.reference = std::make_shared<const formulas::Reference>(std::move(reference));
  return program;
}

void read_graph(const Json& json, const TensorReader& read_tensor, oracle::Recording& recording) {
  recording.operation =
      oracle::intervals::recorded_operation({"its recording", text_of(member(json, "formula"), "formula")});
  const std::vector<Operand>& parameters = signature_of(*recording.operation).parameters;
  if (!std::ranges::all_of(parameters, &Operand::is_tensor))
    throw InputError("a recording's formula takes only tensors");
  recording.graph = Call{recording.operation.get(),
                         arguments_from_json(member(json, "formula_arguments"), parameters, read_tensor)};
}

std::shared_ptr<const oracle::Recording> recording_from_json(const Json& json,
                                                             const TensorReader& read_tensor) {
  oracle::Recording recording{.own = tensors_from_json(member(json, "own"), read_tensor),
                              .truth = tensors_from_json(member(json, "truth"), read_tensor),
                              .working = float_dtype_named(text_of(member(json, "working"), "working")),
                              .has_finite_inputs = member(json, "has_finite_inputs") == true};
  if (json.contains("op_freedoms"))
    recording.op_freedoms = freedoms_named(texts_of(json["op_freedoms"], "op_freedoms"));
  for (const Json& is_exact : list_of(member(json, "exact"), "exact"))
    recording.is_exact.push_back(is_exact == true);
  if (json.contains("selections")) {
    for (const Json& selection : list_of(json["selections"], "selections"))
      recording.selections.push_back(selection_from_json(selection, read_tensor));
  }
  if (json.contains("forks")) recording.forks = forks_from_table(read_tensor(json["forks"]), recording.own);
  if (json.contains("formula")) read_graph(json, read_tensor, recording);
  require_consistent(recording);
  return std::make_shared<const oracle::Recording>(std::move(recording));
}

Json recordings_json(const std::vector<const Call*>& calls, const std::vector<Freedoms>& freedoms) {
  Json json = Json::array();
  std::vector<std::shared_ptr<oracle::RecordedCall>> written;
  for (const Call* call : calls) {
    oracle::Recordings& recordings = *oracle::recordings_of(*call->operation);
    std::shared_ptr<oracle::RecordedCall> recorded = recordings.of(*call, true);
    // If the reference has gone with a crash, there is still what was recorded before the kernel was called.
    if (!recorded) recorded = recordings.of(*call, false);
    if (!recorded || !recorded->recording || std::ranges::count(written, recorded) > 0) continue;
    written.push_back(recorded);
    for (const Freedoms allowed : freedoms)
      recordings.errors_in_run(*recorded, oracle::accuracy::model_runs - 1, allowed);
    Json& added = json.emplace_back(recording_json(*recorded->recording));
    added["has_steps"] = recorded->has_steps;
    added["call"] = to_json(Call{call->operation, recorded->arguments});
    added["runs"] = runs_json(*recorded);
  }
  return json;
}

void add_stored_recordings(const Json& json, const Operation& operation) {
  // The reference may have changed since the case was stored.
  if (oracle::recordings_of(operation)->has_recorder()) return;
  const TensorReader read_tensor = [](const Json& tensor) { return tensor_from_json(tensor, "a recording"); };
  for (const Json& stored : list_of(json, "recordings")) {
    oracle::RecordedCall call{.arguments = call_from_json(member(stored, "call")).arguments,
                              .recording = recording_from_json(stored, read_tensor),
                              .has_steps = member(stored, "has_steps") == true};
    if (call.recording->own.size() != signature_of(operation).outputs.size())
      throw InputError("a recording has not one answer for each output");
    read_runs(member(stored, "runs"), call);
    oracle::recordings_of(operation)->add(std::move(call));
  }
}

}  // namespace kernlaw
