// All of the search that needs the JSON library, which is slow to compile.

#include "sim/search/json.h"

#include <nlohmann/json.hpp>

#include "sim/search/results.h"

namespace fisim::choice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SiteCount, asked, taken)

}  // namespace fisim::choice

namespace fisim::search {
namespace {

using nlohmann::json;

json FailureToJson(const Report& report) {
  json failure = {{"cause", report.result.cause},
                  {"report", report.result.report},
                  {"exact", report.result.exact},
                  {"repeat", report.repeat}};
  if (report.seed) failure["seed"] = *report.seed;
  if (!report.recording.empty()) failure["recording"] = report.recording;
  if (report.shrunk) {
    failure["pin"] = choice::FormatPin(*report.shrunk);
    json& departures = failure["departures"] = json::array();
    for (const choice::Choice& choice : *report.shrunk) {
      departures.push_back(choice::Describe(choice));
    }
  }
  return failure;
}

json ReportToJson(const Report& report) {
  json out = {{"subject", report.subject},
              {"profile", report.profile},
              {"result", Name(report.result.ending)},
              {"seconds", absl::ToDoubleSeconds(report.elapsed)},
              {"operations", report.result.operations},
              {"faults", report.result.faults}};
  for (size_t site = 0; site < choice::kSiteCount; ++site) {
    out["sites"][std::string(Info(static_cast<choice::Site>(site)).name)] =
        report.result.coverage[site];
  }
  if (report.seeds_run) {
    out["seeds_run"] = *report.seeds_run;
    out["seeds_per_second"] = report.SeedsPerSecond();
  }
  if (report.failed()) out["failure"] = FailureToJson(report);
  return out;
}

}  // namespace

// CBOR, since a program's output need not be UTF-8.
std::string Encode(const Result& result) {
  const json fields = json::array(
      {result.ending, result.cause, result.report,
       choice::FormatPin(result.choices), result.orders, result.trace,
       result.exact, result.operations, result.coverage, result.faults});
  std::string bytes;
  json::to_cbor(fields, bytes);
  return bytes;
}

std::optional<Result> Decode(absl::string_view bytes) {
  const json fields = json::from_cbor(bytes.begin(), bytes.end(),
                                      /*strict=*/true,
                                      /*allow_exceptions=*/false);
  if (!fields.is_array()) return std::nullopt;
  return Result{.ending = fields[0],
                .cause = fields[1],
                .report = fields[2],
                .choices = choice::ParsePin(fields[3].get<std::string>())
                               .value_or(choice::Choices()),
                .orders = fields[4].get<Orders>(),
                .trace = fields[5],
                .exact = fields[6],
                .operations = fields[7],
                .coverage = fields[8].get<choice::Coverage>(),
                .faults = fields[9].get<std::map<std::string, uint64_t>>()};
}

std::string ToJson(std::span<const Report> reports) {
  json out = {{"version", 1}, {"results", json::array()}};
  for (const Report& report : reports) {
    out["results"].push_back(ReportToJson(report));
  }
  return out.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

std::string AsUtf8(absl::string_view bytes) {
  return json::parse(json(std::string(bytes))
                         .dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace fisim::search
