// report.json.
#pragma once

#include "runner/formats/json.hpp"
#include "runner/report/report.hpp"

namespace kernlaw {

Json to_json(const Report& report);

/// What all the shards of one run have in common.
Json shard_settings(const Report& report);

/// A shard's report, with its case files. Throws InputError.
Report read_shard(const std::filesystem::path& folder, Carried carried);

}  // namespace kernlaw
