// Writes a subject to start from: a working example, or one that declines every case until its user fills it
// in.
#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>

#include "core/descriptor.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/formats/files.hpp"
#include "runner/search/narrowing.hpp"
#include "subjects/files.hpp"

namespace kernlaw::commands {
namespace {

namespace fs = std::filesystem;

/// A formula's author may use names that a language or the starter has taken.
std::string variable_for(std::string_view name) {
  static constexpr std::string_view taken =
      " False None True as assert async auto await break call case char class const continue def default del "
      "do double elif"
      " else enum except extern finally float for from global goto if import inline int is lambda long "
      "nonlocal pass raise"
      " register restrict return short signed sizeof static struct switch try typedef union unsigned void "
      "volatile while with yield ";
  return std::string(name) + (taken.find(fmt::format(" {} ", name)) != std::string_view::npos ? "_" : "");
}

/// An axis to show a limit on.
std::optional<std::string> example_axis(const Signature& signature) {
  if (!signature.axes.empty()) return signature.axes.back();
  return placed_operand(signature) != nullptr ? std::optional<std::string>("-1") : std::nullopt;
}

std::string python_starter_function(const Operation& operation) {
  std::vector<std::string> parameters;
  for (const Parameter& parameter : operation.parameters) parameters.push_back(variable_for(parameter.name));
  const std::vector<std::string> results(operation.results.begin(), operation.results.end());
  return fmt::format(
      "\n\ndef {}({}):\n"
      "    \"\"\"{}\"\"\"\n"
      "    # Call your kernel here, {}. Until then every case is declined.\n"
      "    raise NotImplementedError\n",
      operation.name, join(parameters, ", "), show(signature_of(operation)),
      results.empty() ? "to work in place" : "and return " + join(results, ", "));
}

/// The C type of an argument, and the function that gives it.
std::pair<const char*, const char*> c_getter(Kind kind) {
  switch (kind) {
    case Kind::tensor:
    case Kind::updated:
      return {"const kernlaw_tensor*", "tensor"};
    case Kind::tape:
      return {"kernlaw_tape", "tape"};
    case Kind::shape:
    case Kind::permutation:
    case Kind::ids:
    case Kind::natural:
      return {"kernlaw_list", "list"};
    case Kind::scalar:
      return {"float", "scalar"};
    case Kind::rational:
      return {"kernlaw_rational", "rational"};
    default:
      return {"int64_t", "index"};
  }
}

std::string c_starter_function(const Operation& operation) {
  std::string text = fmt::format("\n/* {} */\nstatic int {}_kernel(kernlaw_call* call) {{\n",
                                 show(signature_of(operation)), operation.name);
  std::vector<Parameter> operands = operation.parameters;
  for (const std::string_view result : operation.results) operands.push_back({result, Kind::tensor});
  std::string unused;
  for (const auto& [name, kind] : operands) {
    const auto [type, getter] = c_getter(kind);
    text +=
        fmt::format("  {0} {1} = kernlaw_get_{2}(call, \"{3}\");\n", type, variable_for(name), getter, name);
    unused += fmt::format("  (void){};\n", variable_for(name));
  }
  return text +
         "  /* Call your kernel here, and return KERNLAW_DONE. Until then every case is declined. */\n" +
         unused + "  return KERNLAW_DECLINED;\n}\n";
}

std::string python_starter(const std::vector<const Operation*>& operations) {
  std::string text =
      "\"\"\"A subject for kernlaw. Check it with: kernlaw check --subject subject.py\"\"\"\n\n"
      "# Optional settings:\n"
      "# ARRAYS = \"torch\"            torch tensors in place of NumPy arrays\n"
      "# DEVICE = \"cuda\"             where those tensors are\n"
      "# LAYOUTS = [\"contiguous\"]    no strided, reversed or broadcast operands\n"
      "# VALIDATES = False           raw kernels, which get only valid calls\n";
  if (const std::optional<std::string> axis = example_axis(signature_of(*operations[0]))) {
    text += fmt::format(R"(# LIMITS = {{"{}": {{"axes": {{"{}": {{"max": 4096, "multiple_of": 16}}}}}}}})",
                        operations[0]->name, *axis) +
            "\n";
  }
  for (const Operation* operation : operations) text += python_starter_function(*operation);
  return text;
}

std::string c_starter(const std::vector<const Operation*>& operations) {
  std::string text =
      "/* A kernlaw subject. Build and check it with:\n"
      " *\n"
      " *   cc -O2 -ffp-contract=off -shared -fPIC subject.c -o subject.so\n"
      " *   kernlaw check --subject subject.so\n"
      " */\n"
      "#include \"kernlaw_subject.h\"\n";
  for (const Operation* operation : operations) text += c_starter_function(*operation);
  text +=
      "\nKERNLAW_SUBJECT(subject) {\n"
      "  /* Remove each limit that your kernel does not have, and more is checked. */\n"
      "  kernlaw_limits* limits;\n";
  for (const Operation* operation : operations) {
    text += fmt::format(
        "\n  limits = kernlaw_offer(subject, \"{0}\", {0}_kernel);\n"
        "  limits->layouts = KERNLAW_CONTIGUOUS | KERNLAW_OFFSET;\n"
        "  limits->validates = 0;\n",
        operation->name);
    if (const std::optional<std::string> axis = example_axis(signature_of(*operation)))
      text += fmt::format("  /* kernlaw_axis(limits, \"{}\", 16, 4096, 16); */\n", *axis);
  }
  return text + "}\n";
}

/// Fails rather than replace anything, even a file that appeared a moment ago.
void create_file(const fs::path& path, std::string_view content) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error)
    throw InputError(fmt::format("cannot make {}: {}", path.parent_path().string(), error.message()));
  if (!Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)))
    throw InputError(fmt::format("cannot create {}: {}", path.string(), std::strerror(errno)));
  try {
    write_file(path, content);
  } catch (const InputError&) {
    fs::remove(path, error);
    throw;
  }
}

/// The path as a shell word that no command takes for an option.
std::string argument(const fs::path& path) {
  return shell_word((path.string().starts_with('-') ? "./" : "") + path.string());
}

}  // namespace

int init(const std::string& language, const fs::path& folder, const std::vector<std::string>& operations,
         const std::vector<std::string>& formula_files) {
  if (language != "c" && language != "python")
    throw InputError(unknown_name("language", language, {"c", "python"}));
  const bool is_c = language == "c";
  const fs::path source = folder / (is_c ? "subject.c" : "subject.py");
  for (const std::string& name : operations) operation_named(name);  // Throws for `all` and NAME=FUNCTION.
  const std::vector<const Operation*> named = named_operations({.operations = operations});
  std::string text(subject_file("templates/" + source.filename().string()));
  if (!named.empty()) text = is_c ? c_starter(named) : python_starter(named);
  std::vector<std::pair<fs::path, std::string_view>> files{{source, text}};
  if (is_c) files.emplace_back(folder / "kernlaw_subject.h", subject_file("include/kernlaw/subject.h"));
  for (const auto& [path, content] : files) {
    std::error_code error;
    if (fs::exists(fs::symlink_status(path, error)))
      throw InputError(path.string() + " already exists, so nothing was written; name another folder");
  }
  for (const auto& [path, content] : files) {
    create_file(path, content);
    fmt::print("wrote {}\n", path.string());
  }

  const fs::path subject = is_c ? folder / "subject.so" : source;
  if (!named.empty()) fmt::print("\nIt declines every case until you call your kernel in it.\n");
  fmt::print("\nNext:\n");
  if (is_c)
    fmt::print("  cc -O2 -ffp-contract=off -shared -fPIC {} -o {}\n", argument(source), argument(subject));
  std::string files_named;
  for (const std::string& file : formula_files) files_named += " --formulas " + argument(file);
  fmt::print("  kernlaw check --subject {}{}{}\n", argument(subject), files_named,
             named.empty() ? "" : " --op " + join(operations, ","));
  return 0;
}

}  // namespace kernlaw::commands
