// Each command's flags. An `add_` function declares them, and gives what to do once they have been read.
#pragma once

#include <CLI/CLI.hpp>

#include "runner/cli/options.hpp"

namespace kernlaw {

using Text = const std::string&;
using Texts = const std::vector<std::string>&;
using Action = std::function<int()>;

/// Flags for the options of `check`, some of which other commands take too. Their values are applied after
/// the settings file's.
class SettingFlags {
 public:
  /// All of them if no names are given.
  explicit SettingFlags(CLI::App& app, Texts names = {}) {
    for (const Option& option : check_options()) {
      if (!names.empty() && std::ranges::count(names, option.name) == 0) continue;
      const bool takes_value = option.values != Option::Values::flag;
      CLI::Option* flag = takes_value ? app.add_option("--" + option.name)->type_name(option.value_name)
                                      : app.add_flag("--" + option.name);
      flag->description(option.help);
      if (option.values != Option::Values::one) flag->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
      if (option.values == Option::Values::commas) flag->delimiter(',');
      flags_.emplace_back(&option, flag);
    }
  }

  Settings applied_to(Settings settings) const {
    for (const auto& [option, flag] : flags_) {
      if (flag->count() > 0) option->apply(settings, flag->results());
    }
    return settings;
  }

 private:
  std::vector<std::pair<const Option*, const CLI::Option*>> flags_;
};

inline void add_overwrite(CLI::App& app, bool& overwrite) {
  app.add_flag("--overwrite,--force", overwrite, "Replace files at --out even if they have been edited");
}

// In run_flags.cpp.
Action add_check(CLI::App& app);
Action add_replay(CLI::App& app);
Action add_shrink(CLI::App& app);
Action add_merge(CLI::App& app);
Action add_audit(CLI::App& app);
/// Sets aside the report that the command is to replace. Its arguments may be ones that did not parse.
void prepare_out(const CLI::App& command);

// In tool_flags.cpp.
Action add_laws(CLI::App& app);
Action add_init(CLI::App& app);
Action add_ops(CLI::App& app);
Action add_eval(CLI::App& app);
Action add_verify(CLI::App& app);
Action add_export(CLI::App& app);

}  // namespace kernlaw
