// What the Python package asks of the oracle. It keeps one such process, since starting one takes longer than
// a small verdict. A request is a JSON text and then the bytes of its arrays, and so is a reply. Both ends
// are always of one version, so this is no stable format.
#include <fmt/format.h>

#include "core/advice.hpp"
#include "core/dtype.hpp"
#include "core/operations.hpp"
#include "formulas/library.hpp"
#include "laws/spec/formulas.hpp"
#include "oracle/freedoms.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/formats/formula_files.hpp"
#include "runner/formats/npy.hpp"
#include "subjects/process/parent_link.hpp"

namespace kernlaw::commands {
namespace {

struct PackageReply {
  Json json;
  /// Each is a .npy file.
  std::vector<std::string> arrays{};
};

/// Every request stands alone, whatever formulas those before it have defined.
class Definitions {
 public:
  Definitions() {
    for (const Operation* operation : all_operations())
      shipped_[std::string(operation->name)] =
          is_formula(*operation) ? formulas::program_of(*operation).text : "";
  }

  const Operation& operation_of(const Json& request) {
    const std::string name = request.value("operation", "");
    std::string text = request.value("formula", "");
    if (text.empty()) {
      if (!shipped_.contains(name)) reject(name);
      text = shipped_.at(name);
    }
    if (text.empty()) return operation_named(name);
    const Operation* present = find_operation(name);
    if (present != nullptr && is_formula(*present) && formulas::program_of(*present).text == text)
      return *present;
    std::vector<formulas::Program> programs = formulas::programs_in({"<formula>", text});
    if (programs.size() != 1)
      throw InputError(fmt::format("the text has {} operations, and should have one", programs.size()));
    return laws::define_formula(std::move(programs.front()));
  }

  /// Reads the files as --formulas does, and gives the operation as the last one that has it states it.
  const Operation& operation_among(const Json& request, const std::vector<std::string>& texts) {
    const std::string name = request.at("operation");
    bool is_stated = false;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      for (const Operation* defined : laws::define_formulas({request.at("arrays").at(i), texts[i]}))
        is_stated = is_stated || defined->name == name;
    }
    return is_stated ? operation_named(name) : operation_of(request);
  }

 private:
  [[noreturn]] static void reject(const std::string& name) {
    operation_named(name);  // For its error, which has the nearest name.
    throw InputError(
        fmt::format("unknown operation '{}'; give what define or trace returned, not its name", name));
  }

  std::map<std::string, std::string> shipped_;
};

Json description_of(const Operation& operation) {
  if (operation.inner)
    throw InputError(fmt::format("{} is an inner definition, not an operation", operation.name));
  const Signature& signature = signature_of(operation);
  Json json{{"name", operation.name},
            {"signature", show(signature)},
            {"formula", signature.formula ? signature.formula->text : ""},
            {"max_cells", max_cells},
            {"tensors", Json::array()},
            {"axes", Json::array()}};
  for (const Operand& parameter : signature.parameters) {
    json["parameters"].push_back(parameter.name);
    if (parameter.is_tensor() || parameter.kind == Kind::tape) json["tensors"].push_back(parameter.name);
    if (parameter.kind == Kind::axis) json["axes"].push_back(parameter.name);
  }
  return json;
}

/// An argument names the request's i-th array as "/i".
VerifyOptions call_options_of(const Json& request, const Operation& operation,
                              const std::vector<std::string>& arrays) {
  set_tensor_types(request.at("dtype_of"), {&operation});
  VerifyOptions options;
  options.operation = operation.name;
  options.arguments = request.at("arguments");
  options.read_array = [&](const std::string& text, const std::string&, std::optional<Element>) {
    const std::size_t place = std::stoul(text.substr(1));
    const Json& array = request.at("arrays").at(place);
    StoredCells stored{.element = dtype_named(array.at("dtype").get<std::string>())};
    for (const Json& extent : array.at("shape")) add_extent(stored.shape, extent);
    if (stored_bytes(stored) != arrays.at(place).size())
      throw InputError("an array has not the bytes of its shape");
    ByteSource source = ByteSource::of(arrays[place]);
    return read_cells(source, stored);
  };
  return options;
}

InputError refusal_of(const Operation& operation, std::string_view why) {
  return InputError{fmt::format("the arguments do not fit {}: {}", show(signature_of(operation)), why)};
}

PackageReply answer(const Json& request, const std::vector<std::string>& arrays, Definitions& definitions) {
  // The arrays of this request are files of formulas, each with its name.
  if (request.at("command") == "describe")
    return {description_of(definitions.operation_among(request, arrays))};
  const Operation& operation = definitions.operation_of(request);
  VerifyOptions options = call_options_of(request, operation, arrays);
  if (request.at("command") == "verify") {
    options.results = request.at("results");
    options.allowed = freedoms_named(request.at("allow"));
    options.worst_case = request.at("worst_case");
    const Verification verification = verified(options);
    if (!verification.is_refused) return {{{"status", verification.status}, {"text", verification.text}}};
  }
  const Outcome outcome = evaluated(options).second;
  if (outcome.refusal) throw refusal_of(operation, name_of(*outcome.refusal));
  PackageReply reply{{{"dtypes", Json::array()}}};
  for (const Tensor& tensor : outcome.tensors) {
    reply.json["dtypes"].push_back(name_of(tensor.element));
    reply.arrays.push_back(npy_bytes(tensor));
  }
  return reply;
}

}  // namespace

int answer_package() {
  word_advice_with(as_keyword);
  end_with_parent(STDIN_FILENO);
  ParentLink link(dup(STDIN_FILENO), STDIN_FILENO);
  Definitions definitions;
  try {
    while (true) {
      const Json request = parse_json(link.receive_text());
      std::vector<std::string> arrays(request.at("arrays").size());
      for (std::string& array : arrays) array = link.receive_text();
      PackageReply reply;
      try {
        reply = answer(request, arrays, definitions);
      } catch (const InputError& error) {
        reply = {{{"error", error.what()}}};
      }
      link.send_text(reply.json.dump(-1, ' ', false, Json::error_handler_t::replace));
      for (const std::string& array : reply.arrays) link.send_text(array);
    }
  } catch (const ParentLost&) {
    return 0;
  }
}

}  // namespace kernlaw::commands
