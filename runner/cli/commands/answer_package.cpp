// What the Python package asks of the oracle. It keeps one such process, since starting one takes longer than
// a small verdict. runner/cli/package_link.hpp has the form of the messages.
#include <fmt/format.h>
#include <malloc.h>

#include <boost/scope_exit.hpp>

#include "core/advice.hpp"
#include "core/dtype.hpp"
#include "core/operations.hpp"
#include "core/room.hpp"
#include "formulas/library.hpp"
#include "laws/spec/formulas.hpp"
#include "laws/spec/references.hpp"
#include "oracle/freedoms.hpp"
#include "oracle/intervals/interval_output.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/cli/package_link.hpp"
#include "runner/formats/formula_files.hpp"
#include "runner/formats/npy.hpp"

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
            {"max_cells", cells_that_fit()},
            {"tensors", Json::array()},
            {"axes", Json::array()}};
  for (const Operand& parameter : signature.parameters) {
    json["parameters"].push_back(parameter.name);
    if (parameter.is_tensor() || parameter.kind == Kind::tape) json["tensors"].push_back(parameter.name);
    if (parameter.kind == Kind::axis) json["axes"].push_back(parameter.name);
  }
  return json;
}

/// An argument names the request's i-th array as "/i". Each is read once, so it is moved.
VerifyOptions call_options_of(PackageMessage& request, const Operation& operation) {
  set_tensor_types(request.json.at("dtype_of"), {&operation});
  VerifyOptions options;
  options.operation = operation.name;
  options.arguments = request.json.at("arguments");
  options.read_array = [&](const std::string& text, const std::string&, std::optional<Element>) {
    return std::move(request.tensors.at(std::stoul(text.substr(1))));
  };
  return options;
}

/// Judges the results of one call of a reference. The call needs no arguments here, since the package keeps
/// them.
Verification verified_by_reference(PackageMessage& request, std::shared_ptr<ParentLink> link) {
  const Json& json = request.json;
  Outcome answer;
  for (const Json& place : json.at("results")) answer.tensors.push_back(request.tensors.at(place));
  const auto operation = laws::single_call_operation(json.at("labels"), answer.tensors);
  const auto recordings = std::make_shared<oracle::Recordings>(package_recorder(std::move(link)));
  recordings->add({.recording = recording_from_json(json, request.tensor_reader()), .has_steps = true});
  request.tensors.clear();
  oracle::register_recordings(*operation, recordings);
  BOOST_SCOPE_EXIT_ALL(&) { oracle::register_recordings(*operation, nullptr); };
  return verified({operation.get(), {}}, answer, freedoms_named(json.at("allow")), json.at("worst_case"));
}

/// The lower and the upper ends of one step of a reference, for a choice that depends on it.
PackageReply bounds_of_step(const PackageMessage& request) {
  oracle::Recording recording{.working = float_dtype_named(request.json.at("working").get<std::string>())};
  read_graph(request.json, request.tensor_reader(), recording);
  const auto ends = oracle::intervals::bounds_of_result(recording, freedoms_named(request.json.at("allow")));
  if (!ends) throw InputError("its steps are too many to bound");
  return {{{"dtypes", {"float32", "float32"}}}, {npy_bytes(ends->front()), npy_bytes(ends->back())}};
}

InputError refusal_of(const Operation& operation, std::string_view why) {
  return InputError{fmt::format("the arguments do not fit {}: {}", show(signature_of(operation)), why)};
}

PackageReply answer(PackageMessage& message, const std::shared_ptr<ParentLink>& link,
                    Definitions& definitions) {
  const Json& request = message.json;
  if (request.at("command") == "verify_by_reference") {
    const Verification verification = verified_by_reference(message, link);
    return {{{"status", verification.status}, {"text", verification.text}}};
  }
  if (request.at("command") == "bounds") return bounds_of_step(message);
  // The arrays of this request are files of formulas, each with its name.
  if (request.at("command") == "describe")
    return {description_of(definitions.operation_among(request, message.files))};
  const Operation& operation = definitions.operation_of(request);
  VerifyOptions options = call_options_of(message, operation);
  if (request.at("command") == "verify") {
    options.results = request.at("results");
    options.allowed = freedoms_named(request.at("allow"));
    options.worst_case = request.at("worst_case");
    const Verification verification = verified(options);
    if (verification.refusal) throw refusal_of(operation, name_of(*verification.refusal));
    return {{{"status", verification.status}, {"text", verification.text}}};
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
  // Keeping one request's memory for the next saves page faults, which are a quarter of a large verdict's
  // time.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  const auto link = std::make_shared<ParentLink>(dup(STDIN_FILENO), STDIN_FILENO);
  Definitions definitions;
  try {
    while (true) {
      PackageReply reply;
      try {
        PackageMessage request = PackageMessage::receive(*link);
        reply = answer(request, link, definitions);
      } catch (const InputError& error) {
        reply = {{{"error", error.what()}}};
      }
      link->send_text(reply.json.dump(-1, ' ', false, Json::error_handler_t::replace));
      for (const std::string& array : reply.arrays) link->send_text(array);
    }
  } catch (const ParentLost&) {
    return 0;
  }
}

}  // namespace kernlaw::commands
