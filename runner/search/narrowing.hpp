// --op, --axis, --set and --shape. The engine sees the first three only as a subject that takes less.
#pragma once

#include "runner/search/settings.hpp"

namespace kernlaw {

inline constexpr const char* left_out_by_op = "--op leaves it out";

/// The operations that --op names, `all` aside. Throws InputError if one is unknown.
std::vector<const Operation*> named_operations(const Narrowing& narrowing);
/// Each FUNCTION of --op NAME=FUNCTION, by NAME. Throws InputError.
std::map<std::string, std::string> named_functions(const Narrowing& narrowing);
/// Whether the law can be checked with no operations but those of --op.
bool is_named(const Narrowing& narrowing, const Law& law);
/// Adds the operations of --op to those that are required.
void require_named(Settings& settings, const SubjectInfo& subject);

/// Applies --dtype-of, once every option has been read. Throws InputError.
void settle_formulas(Settings& settings);

/// Throws InputError, with the signatures, if no kernel of the named operations could meet the settings.
/// This needs no subject, so it is called before one is started.
void check_narrowing(const Settings& settings);
/// Throws InputError if no subject is named, and the settings name an operation that only the oracle has. To
/// hold the oracle to itself says nothing of the user's kernel.
void require_a_kernel(const Settings& settings);
/// The extents of each --shape. One that makes no sense is left out, since open_narrowed refuses it.
std::vector<std::map<std::string, Index>> shapes_of(const Narrowing& narrowing);

/// The subject options of the settings, asking for the operations of --op and --require.
SubjectOptions subject_options_of(const Settings& settings);

/// The subject, offering only the named operations and only within the axes and values given. Throws
/// InputError, with the signatures, if those or a shape do not suit the operations that the laws use.
std::unique_ptr<Subject> open_narrowed(const std::string& name, const Settings& settings,
                                       const std::vector<const Law*>& laws);

}  // namespace kernlaw
