// Formulas from .kl files, and those that case files and reports carry. Each function throws InputError.
#pragma once

#include "runner/formats/json.hpp"

namespace kernlaw {

/// What --formulas and --dtype-of say.
struct FormulaChoices {
  std::vector<std::string> files;
  /// Each is TENSOR=TYPE.
  std::vector<std::string> tensor_types;

  bool empty() const { return files.empty() && tensor_types.empty(); }
};

/// A later file's formula takes the place of an earlier one's of that name.
void load_formula_files(const std::vector<std::string>& files);

/// Applies --dtype-of to the formulas that have the tensor, among `operations` or, if that is empty, all.
void set_tensor_types(const std::vector<std::string>& assignments, std::vector<const Operation*> operations);

/// The text of each formula among the operations, or for a reference its definition.
Json formulas_json(const std::vector<const Operation*>& operations);

/// What becomes of a stored formula whose name is already another formula's.
enum class Carried : std::uint8_t { replaces, gives_way };

/// Defines the document's "formulas", if it has any. True if a name kept a formula with another text.
bool define_carried(const Json& document, Carried carried);

}  // namespace kernlaw
