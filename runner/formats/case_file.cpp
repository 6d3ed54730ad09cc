#include "runner/formats/case_file.hpp"

#include <fmt/format.h>

#include "core/limits.hpp"
#include "core/room.hpp"
#include "core/text.hpp"
#include "formulas/sizes.hpp"
#include "laws/engine/result.hpp"
#include "oracle/freedoms.hpp"
#include "runner/formats/cells_json.hpp"
#include "runner/formats/files.hpp"
#include "runner/formats/own_files.hpp"
#include "runner/formats/reference_json.hpp"

namespace kernlaw {
namespace {

constexpr Index latest_case_format = 3;
/// Of a case with no reference, and no pitch in any layout, which older versions can read too.
constexpr Index plain_case_format = 2;

struct OutdatedCase : InputError {
  using InputError::InputError;
};

bool mentions_pitch(const Json& json) {
  return json.is_structured() &&
         (json.contains("pitch_log2") || std::any_of(json.begin(), json.end(), mentions_pitch));
}

Json calls_json(const std::vector<Call>& calls) {
  Json json = Json::array();
  for (const Call& call : calls) json.push_back(to_json(call));
  return json;
}

Json failure_json(const Counterexample& example) {
  const Failure& failure = example.failure;
  Json json{{"kind", name_of(failure.kind)},
            {"message", failure.message},
            {"allowed", names_of(example.allowed)},
            {"explained_by", names_of(example.explained_by())},
            {"classes", example.classes},
            {"input_marks", mark_names(example.footprint & input_marks())},
            {"footprint", mark_names(example.footprint & ~input_marks())}};
  if (example.cause.permitted_by != example.explained_by()) {
    json["permitted_by"] = names_of(example.cause.permitted_by);
    json["fit"] = fit_names[static_cast<std::size_t>(example.cause.fit)];
  }
  if (!example.advice.empty()) json["advice"] = example.advice;
  if (failure.call && *failure.call != example.input) json["call"] = to_json(*failure.call);
  if (!failure.before.empty()) json["before"] = calls_json(failure.before);
  if (const std::optional<Mismatch>& mismatch = failure.mismatch) {
    const auto cells_only = [](const Tensor& tensor) {
      return to_json(Tensor{tensor.shape, tensor.cells, {}, tensor.element});
    };
    json["mismatch"] = {{"tensor", mismatch->tensor},
                        {"wrong", positions_json(mismatch->wrong)},
                        {"expected", cells_only(mismatch->expected)},
                        {"actual", cells_only(mismatch->actual)},
                        {"permitted", mismatch->permitted}};
    if (mismatch->worst) json["mismatch"]["worst"] = *mismatch->worst;
  }
  return json;
}

Json recordings_of(const Counterexample& example) {
  std::vector<const Call*> calls{&example.input};
  if (example.failure.call) calls.push_back(&*example.failure.call);
  for (const std::vector<Call>* earlier : {&example.before, &example.failure.before}) {
    for (const Call& call : *earlier) calls.push_back(&call);
  }
  if (example.law->criterion == oracle::Criterion::cells) return recordings_json(calls, {});
  return recordings_json(calls, {freedom::none, example.allowed});
}

Mismatch mismatch_from_json(const Json& json) {
  Mismatch mismatch{text_of(member(json, "tensor"), "tensor"),
                    tensor_from_json(member(json, "expected"), "expected"),
                    tensor_from_json(member(json, "actual"), "actual"),
                    {},
                    text_of(member(json, "permitted"), "permitted")};
  mismatch.wrong = positions_from_json(member(json, "wrong"), "wrong", mismatch.actual.cells.size());
  if (mismatch.expected.shape != mismatch.actual.shape || mismatch.wrong.empty() ||
      !std::ranges::is_sorted(mismatch.wrong) || mismatch.wrong.back() >= mismatch.actual.cells.size()) {
    throw InputError("the mismatch's tensors and wrong positions do not fit each other");
  }
  if (json.contains("worst")) mismatch.worst = index_of(json["worst"], "worst", mismatch.wrong.back());
  for (const Index position : mismatch.wrong) {
    Word& cell = mismatch.actual.cells[position];
    if (has_own_poison(mismatch.actual.element) && cell == sentinels_of(mismatch.actual.element).poison)
      cell = poison_word;
  }
  return mismatch;
}

Call bounded_call(const Json& json) {
  Call call = call_from_json(json);
  formulas::require_judgeable(call);
  require_room(cells_of(call), "a result",
               call.arrangement.repeats.empty() ? bytes_for_a_cell : bytes_for_a_repeated_cell);
  return call;
}

std::vector<Call> calls_before_in(const Json& object) {
  std::vector<Call> calls;
  for (const Json& call : list_of(member(object, "before"), "before")) calls.push_back(bounded_call(call));
  return calls;
}

std::size_t place_among(std::span<const std::string_view> names, const std::string& name,
                        std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw InputError(unknown_name(what, name, {names.begin(), names.end()}));
  return found - names.begin();
}

/// The files of 0.2.0 have no marks of their input, and those of 0.1.0 no marks at all.
Footprint footprint_from_json(const Json& json, const Counterexample& example) {
  std::optional<Footprint> own;
  if (json.contains("footprint")) own = footprint_named(texts_of(json["footprint"], "footprint"));
  if (own && json.contains("input_marks"))
    return *own | footprint_named(texts_of(json["input_marks"], "input_marks"));
  return example.cause.is_permitted() ? 0 : with_marks_of_case(own, example.input, example.failure);
}

void read_failure(const Json& json, Counterexample& example) {
  const std::string kind = text_of(member(json, "kind"), "kind");
  example.failure = {static_cast<FailureKind>(place_among(failure_kind_names, kind, "kind of failure")),
                     text_of(member(json, "message"), "message"),
                     json.contains("call") ? bounded_call(json["call"]) : example.input};
  if (json.contains("before")) example.failure.before = calls_before_in(json);
  if (json.contains("mismatch")) example.failure.mismatch = mismatch_from_json(json["mismatch"]);
  example.allowed = freedoms_named(texts_of(member(json, "allowed"), "allowed"));
  example.cause = {freedoms_named(texts_of(member(json, "explained_by"), "explained_by"))};
  if (json.contains("permitted_by")) {
    example.cause = {freedoms_named(texts_of(json["permitted_by"], "permitted_by")),
                     static_cast<Fit>(place_among(fit_names, text_of(member(json, "fit"), "fit"), "fit"))};
  }
  if (json.contains("advice")) example.advice = text_of(json["advice"], "advice");
  example.classes = texts_of(member(json, "classes"), "classes");
  example.footprint = footprint_from_json(json, example);
}

Counterexample example_from_json(const Json& json) {
  Counterexample example{&law_named(text_of(member(json, "law"), "law")),
                         text_of(member(json, "subject"), "subject"), bounded_call(member(json, "input"))};
  const Law& law = *example.law;
  if (example.input.operation != law.cases.operation) {
    throw InputError(fmt::format("{} takes a call of {}, not of {}", law.name, law.cases.operation->name,
                                 example.input.operation->name));
  }
  if (json.contains("recordings") && formulas::reference_of(*example.input.operation) != nullptr)
    add_stored_recordings(json["recordings"], *example.input.operation);
  example.element =
      json.contains("dtype") ? float_dtype_named(text_of(json["dtype"], "dtype")) : element_of(example.input);
  for_each_tensor_of_run_type(example.input, [&](const Tensor& tensor) {
    if (tensor.element != example.element)
      throw InputError(fmt::format("its dtype is {}, and its input is {}", name_of(example.element),
                                   name_of(tensor.element)));
  });
  if (law.premise && !law.premise(example.input))
    throw InputError(fmt::format("the input does not meet the premise of {}", law.name));
  example.before = calls_before_in(json);
  read_failure(member(json, "failure"), example);
  return example;
}

}  // namespace

std::string case_file_text(const Counterexample& example, bool is_sealed) {
  Json json{{"format", plain_case_format}};
  if (is_sealed) json["seal"] = blank_seal;
  json["law"] = example.law->name;
  if (example.element != default_dtype) json["dtype"] = name_of(example.element);
  json["subject"] = example.subject;
  std::vector<const Operation*> operations{example.input.operation};
  for (const Call& call : example.before) operations.push_back(call.operation);
  if (Json texts = formulas_json(operations); !texts.empty()) json["formulas"] = std::move(texts);
  json["input"] = to_json(example.input);
  json["before"] = calls_json(example.before);
  json["failure"] = failure_json(example);
  if (formulas::reference_of(*example.input.operation) != nullptr)
    json["recordings"] = recordings_of(example);
  if (mentions_pitch(json) || json.contains("recordings")) json["format"] = latest_case_format;
  return is_sealed ? sealed(dump_json(json)) : dump_json(json);
}

Counterexample parse_case_file(std::string_view text, Carried carried) {
  const Json json = parse_json(text);
  check_format(json, latest_case_format);
  const bool has_changed = define_carried(json, carried);
  try {
    return example_from_json(json);
  } catch (const InputError& error) {
    if (!has_changed) throw;
    throw OutdatedCase(std::string("its formula has been changed since, and now ") + error.what());
  }
}

Counterexample read_case_file(const std::filesystem::path& path, Carried carried) {
  const std::string text = read_file(path);
  const std::string unusable = path.string() + " is not a usable case file: ";
  try {
    return parse_case_file(text, carried);
  } catch (const OutdatedCase& error) {
    throw OutdatedCase(unusable + error.what());
  } catch (const InputError& error) {
    throw InputError(unusable + error.what());
  }
}

std::optional<Counterexample> read_unless_outdated(const std::filesystem::path& path) {
  try {
    return read_case_file(path);
  } catch (const OutdatedCase&) {
    return std::nullopt;
  }
}

std::vector<KnownCase> read_known(const std::filesystem::path& folder) {
  std::error_code error;
  const std::filesystem::recursive_directory_iterator entries(folder, error);
  if (error)
    throw InputError("cannot read the known failures in " + folder.string() + ": " + error.message());
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::directory_entry& entry : entries) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  std::vector<KnownCase> known;
  for (const std::filesystem::path& file : files) {
    KnownCase& added =
        known.emplace_back(KnownCase{file.lexically_relative(folder).string(), read_case_file(file)});
    try {
      added.classes = classes_named(*added.example.law, added.example.classes);
    } catch (const InputError& cause) {
      throw InputError(file.string() + ": " + cause.what());
    }
  }
  return known;
}

}  // namespace kernlaw
