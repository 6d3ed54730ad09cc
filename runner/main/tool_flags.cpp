// The flags of the commands that need no subject.
#include "core/dtype.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/main/flags.hpp"

namespace kernlaw {
namespace {

/// The command, once the files of --formulas are loaded.
Action with_formulas(CLI::App& app, const Action& action) {
  const SettingFlags options(app, {"formulas"});
  return [=] {
    options.applied_to({});
    return action();
  };
}

/// Gives what defines the formulas, once the arguments have been read.
std::function<void()> add_call(CLI::App& app, commands::CallOptions& call) {
  app.add_option("OP", call.operation, "An operation")->required()->type_name("");
  app.add_option("ARGUMENT", call.arguments)
      ->description(
          "NAME=VALUE, with a .npy file, FILE.safetensors[:NAME], a JSON list, a decimal, bits in hex or a "
          "fraction")
      ->type_name("");
  const auto set_dtype = [&call](Text name) {
    if (name.find(',') != std::string::npos)
      throw InputError("a call has one type, so --dtype takes only one");
    call.dtype = float_dtype_named(name);
  };
  app.add_option_function<std::string>("--dtype", set_dtype)
      ->description(join(names_of(float_dtypes()), ", ") + " (default: the type of the files, or float32)")
      ->type_name("T");
  const SettingFlags options(app, {"formulas", "dtype-of"});
  return [options, &call] {
    const FormulaChoices formulas = options.applied_to({}).formulas;
    set_tensor_types(formulas.tensor_types, {&operation_named(call.operation)});
  };
}

}  // namespace

Action add_laws(CLI::App& app) {
  CLI::Option* json = app.add_flag("--json")->description("As JSON");
  CLI::Option* markdown =
      app.add_flag("--markdown")->description("As the reference page of the docs")->excludes(json);
  const auto files = std::make_shared<std::vector<std::string>>();
  app.add_option("--against", *files, "Fail if a law declared in these documents has no property")
      ->type_name("FILE")
      ->excludes(markdown);
  return with_formulas(app, [=] {
    if (!files->empty()) return commands::laws_against(*files, json->count() > 0);
    return commands::list_laws(json->count() > 0       ? commands::Listing::json
                               : markdown->count() > 0 ? commands::Listing::markdown
                                                       : commands::Listing::text);
  });
}

Action add_init(CLI::App& app) {
  const auto language = std::make_shared<std::string>();
  const auto folder = std::make_shared<std::string>();
  app.add_option("LANGUAGE", *language, "c or python")->required()->type_name("");
  app.add_option("DIR", *folder, "Where to write it (default: here)")->type_name("");
  const CLI::Option* operations = app.add_option("--op")
                                      ->description("Start a kernel for each of these operations instead")
                                      ->type_name("NAME,...")
                                      ->delimiter(',')
                                      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return with_formulas(app, [=, &app] {
    return commands::init(*language, *folder, operations->results(), app.get_option("--formulas")->results());
  });
}

Action add_ops(CLI::App& app) {
  const CLI::Option* name = app.add_option("NAME")->description("An operation")->type_name("");
  return with_formulas(app, [=] {
    return commands::ops(name->count() > 0 ? std::optional(name->results()[0]) : std::nullopt);
  });
}

Action add_eval(CLI::App& app) {
  const auto options = std::make_shared<commands::EvalOptions>();
  const auto define_formulas = add_call(app, *options);
  app.add_flag("--json", options->as_json, "As JSON");
  app.add_option("--out", options->out, "Save the results there as .npy files")->type_name("DIR");
  add_overwrite(app, options->overwrite);
  return [=] {
    define_formulas();
    return commands::eval(*options);
  };
}

Action add_verify(CLI::App& app) {
  const auto options = std::make_shared<commands::VerifyOptions>();
  const auto define_formulas = add_call(app, *options);
  app.get_option("OP")->description("An operation, or a case file whose call is meant");
  app.add_option("--result", options->results, "What the kernel gave; once for each result or updated tensor")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->required();
  app.add_flag("--worst-case", options->worst_case, "Accept whatever the worst order of a sum could give");
  const SettingFlags allow(app, {"allow"});
  return [=] {
    options->allowed = allow.applied_to({}).allowed;
    if (!options->names_a_case()) define_formulas();
    return commands::verify(*options);
  };
}

Action add_export(CLI::App& app) {
  const auto options = std::make_shared<commands::ExportOptions>();
  app.add_option("CASE", options->file, "A case file")->required()->type_name("");
  app.add_option("--as", options->form, "A program, or arrays")->required()->type_name("c|python|npy");
  app.add_option("--out", options->out, "The file (default: standard output), or for npy the folder")
      ->type_name("PATH");
  add_overwrite(app, options->overwrite);
  return [=] { return commands::export_case(*options); };
}

}  // namespace kernlaw
