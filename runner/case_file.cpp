#include "runner/case_file.hpp"

#include <fmt/core.h>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "oracle/freedoms.hpp"
#include "runner/files.hpp"
#include "runner/json.hpp"

namespace kernlaw {
namespace {

constexpr Index case_format = 1;

Json failure_json(const Counterexample& example) {
  const Failure& failure = example.failure;
  Json json{{"kind", name_of(failure.kind)},
            {"message", failure.message},
            {"allowed", names_of(example.allowed)},
            {"explained_by", names_of(example.explained_by)},
            {"classes", example.classes}};
  if (failure.call && *failure.call != example.input) json["call"] = to_json(*failure.call);
  if (const std::optional<Mismatch>& mismatch = failure.mismatch) {
    const auto cells_only = [](const Tensor& tensor) { return to_json(Tensor{tensor.shape, tensor.cells}); };
    json["mismatch"] = {{"tensor", mismatch->tensor},
                        {"wrong", mismatch->wrong},
                        {"expected", cells_only(mismatch->expected)},
                        {"actual", cells_only(mismatch->actual)},
                        {"permitted", mismatch->permitted}};
  }
  return json;
}

Mismatch mismatch_from_json(const Json& json) {
  Mismatch mismatch{text_of(member(json, "tensor"), "tensor"),
                    tensor_from_json(member(json, "expected"), "expected"),
                    tensor_from_json(member(json, "actual"), "actual"),
                    {},
                    text_of(member(json, "permitted"), "permitted")};
  for (const Json& position : list_of(member(json, "wrong"), "wrong"))
    mismatch.wrong.push_back(index_of(position, "wrong"));
  if (mismatch.expected.shape != mismatch.actual.shape || mismatch.wrong.empty() ||
      !std::ranges::is_sorted(mismatch.wrong) || mismatch.wrong.back() >= mismatch.actual.cells.size()) {
    throw InputError("the mismatch's tensors and wrong positions do not fit each other");
  }
  return mismatch;
}

Call bounded_call(const Json& json) {
  Call call = call_from_json(json);
  if (cells_of(call) > max_cells) throw InputError("a result is past the limit of 2^28 cells");
  return call;
}

void read_failure(const Json& json, Counterexample& example) {
  const std::string kind = text_of(member(json, "kind"), "kind");
  const std::vector<std::string> kinds(failure_kind_names.begin(), failure_kind_names.end());
  const auto found = std::ranges::find(kinds, kind);
  if (found == kinds.end()) throw InputError(unknown_name("kind of failure", kind, kinds));
  example.failure = {static_cast<FailureKind>(found - kinds.begin()),
                     text_of(member(json, "message"), "message"),
                     json.contains("call") ? bounded_call(json["call"]) : example.input};
  if (json.contains("mismatch")) example.failure.mismatch = mismatch_from_json(json["mismatch"]);
  example.allowed = freedoms_named(texts_of(member(json, "allowed"), "allowed"));
  example.explained_by = freedoms_named(texts_of(member(json, "explained_by"), "explained_by"));
  example.classes = texts_of(member(json, "classes"), "classes");
}

}  // namespace

Index cells_of(const Call& input) {
  Index cells = largest_argument(input);
  for (const oracle::Output& output : oracle::model_of(input).outputs)
    cells = std::max(cells, cell_count(output.shape));
  return cells;
}

std::string case_file_text(const Counterexample& example) {
  Json before = Json::array();
  for (const Call& call : example.before) before.push_back(to_json(call));
  return dump_json({{"format", case_format},
                    {"law", example.law->name},
                    {"subject", example.subject},
                    {"input", to_json(example.input)},
                    {"before", before},
                    {"failure", failure_json(example)}});
}

Counterexample parse_case_file(std::string_view text) {
  const Json json = parse_json(text);
  check_format(json, case_format);
  Counterexample example{&law_named(text_of(member(json, "law"), "law")),
                         text_of(member(json, "subject"), "subject"), bounded_call(member(json, "input"))};
  const Law& law = *example.law;
  if (example.input.operation != law.cases.operation) {
    throw InputError(fmt::format("{} takes a call of {}, not of {}", law.name, law.cases.operation->name,
                                 example.input.operation->name));
  }
  if (law.premise && !law.premise(example.input))
    throw InputError(fmt::format("the input does not meet the premise of {}", law.name));
  for (const Json& call : list_of(member(json, "before"), "before"))
    example.before.push_back(bounded_call(call));
  read_failure(member(json, "failure"), example);
  return example;
}

Counterexample read_case_file(const std::filesystem::path& path) {
  const std::string text = read_file(path);
  try {
    return parse_case_file(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not a usable case file: {}", path.string(), error.what()));
  }
}

}  // namespace kernlaw
