#include "cli/page.h"

#include <algorithm>
#include <map>

#include "cli/console.h"
#include "cli/tables.h"

namespace rabbet::cli {
namespace {

using runtime::describe_bytes;
using Kernels = std::span<const runtime::Kernel>;
using Times = std::span<const runtime::KernelTime>;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 14px system-ui, sans-serif; color: #222; background: #fff; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 20px; overflow-wrap: anywhere }
h2 { font-size: 16px; margin-top: 2em }
h3 { font-size: 14px }
.pane { overflow: auto; max-height: 80vh; border: 1px solid #ddd }
td, th { padding: 2px 10px; text-align: left; white-space: nowrap }
td:last-child { font-family: ui-monospace, monospace; font-size: 12px }
.number { text-align: right; font-variant-numeric: tabular-nums }
svg { display: block; font: 12px monospace }
path { fill: none; stroke: #99a }
.kernel rect { stroke: #556 }
.kernel:target rect { stroke: #06c; stroke-width: 3 }
.bar { fill: #58b }
</style>
)";

std::string escaped(std::string_view words) {
  std::string html;
  for (const char c : printable(words)) {
    html += std::string_view("<>&\"'").find(c) != std::string_view::npos ? text("&#{};", int{c}) : std::string(1, c);
  }
  return html;
}

std::string as_html(const Table& table) {
  std::string html = "<div class=pane><table>\n";
  for (const auto& row : table.rows) {
    html += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      html += text("<{}{}>{}", &row == table.rows.data() ? "th" : "td",
                   i < table.numeric_columns ? " class=number" : "", escaped(row[i]));
    }
    html += '\n';
  }
  return html + "</table></div>\n";
}

// A bar for each kernel, in the order of the program.
std::string draw_memory(Kernels kernels) {
  const int64_t peak = kernels.empty() ? 0 : std::ranges::max(kernels, {}, &runtime::Kernel::live_bytes).live_bytes;
  if (peak == 0) return "<p>No array is kept between kernels.</p>\n";
  std::string svg = text(R"(<p>The arrays in the workspace as each kernel runs, up to {}.</p>
<svg class=pane width=100% height=140 viewBox="0 0 {} 100" preserveAspectRatio=none>)",
                         describe_bytes(peak), kernels.size());
  for (size_t i = 0; i < kernels.size(); ++i) {
    const double height = 100.0 * static_cast<double>(kernels[i].live_bytes) / static_cast<double>(peak);
    svg += text(
        R"(<a href="#k{0}"><rect class=bar x={0} y={1:.2f} width=1 height={2:.2f}><title>{0} {3}: {4}</title></rect></a>)",
        i, 100 - height, height, escaped(title_of(kernels[i])), describe_bytes(kernels[i].live_bytes));
  }
  return svg + "</svg>\n";
}

constexpr int64_t kWidth = 200, kHeight = 40, kGap = 24;

std::string draw_kernel(const runtime::Kernel& kernel, int64_t number, int64_t x, int64_t y, double heat) {
  const auto fitted = [](const std::string& label) {
    constexpr size_t kLetters = 26;
    return escaped(label.size() <= kLetters ? label : label.substr(0, kLetters - 3) + "...");
  };
  const std::string results = join(kernel.results, " ");
  return text(R"svg(<g class=kernel id=k{} transform="translate({} {})"><title>{}&#10;{}&#10;{}</title>)svg"
              R"svg(<rect width={} height={} rx=4 style="fill: color-mix(in srgb, #f93 {:.0f}%, #f6f7fa)"/>)svg"
              "<text x=6 y=16>{}</text><text x=6 y=32>{}</text></g>\n",
              number, x, y, escaped(join(kernel.ops, ", ")), escaped(results), escaped(source_of(kernel)), kWidth,
              kHeight, 100 * heat, fitted(text("{} {}", number, title_of(kernel))), fitted(results));
}

// Draws the kernels in `members` as an SVG graph, with each in the first row below all its inputs.
std::string draw_graph(Kernels kernels, const Dims& members, Times times) {
  const double slowest = times.empty() ? 0 : std::ranges::max(times, {}, &runtime::KernelTime::seconds).seconds;
  struct Place {
    int64_t row = 0, x = 0, y = 0;
  };
  std::map<int64_t, Place> places;
  Dims row_lengths;
  std::string edges, boxes;
  for (const int64_t i : members) {
    Place& place = places[i];
    for (const int64_t input : kernels[i].inputs) place.row = std::max(place.row, places[input].row + 1);
    if (place.row == std::ssize(row_lengths)) row_lengths.push_back(0);
    place.x = kGap + row_lengths[place.row]++ * (kWidth + kGap);
    place.y = kGap + place.row * (kHeight + kGap);
    for (const int64_t input : kernels[i].inputs) {
      const Place& from = places[input];
      // An edge that skips rows goes down the gutter, where it passes behind no box.
      const int64_t gutter = place.x + kWidth + 4 + input % (kGap - 8), start = from.x + kWidth / 2;
      const std::string detour = from.row + 1 == place.row ? ""
                                                           : text("L{0} {1} L{0} {2}", gutter,
                                                                  from.y + kHeight + kGap / 2, place.y - kGap / 2);
      edges += text(R"(<path d="M{} {} {} L{} {}"/>)", start, from.y + kHeight, detour, place.x + kWidth / 2, place.y);
    }
    boxes += draw_kernel(kernels[i], i, place.x, place.y, slowest > 0 ? times[i].seconds / slowest : 0);
  }
  return text("<div class=pane><svg width={} height={}>{}\n{}</svg></div>\n",
              kGap + std::ranges::max(row_lengths) * (kWidth + kGap), kGap + std::ssize(row_lengths) * (kHeight + kGap),
              edges, boxes);
}

std::string draw_graphs(Kernels kernels, Times times) {
  if (kernels.empty()) return "<p>The whole program is straight-line code on tiny arrays.</p>\n";
  std::map<int64_t, Dims> families;
  for (int64_t i = 0; i < std::ssize(kernels); ++i) families[kernels[i].parent].push_back(i);
  std::string html = "<p>A box is one kernel; point at it to see its ops and its source. The darker, the slower.</p>\n";
  for (const auto& [parent, members] : families) {
    if (parent >= 0)
      html += text("<h3>Within <a href=\"#k{0}\">{0} {1}</a></h3>\n", parent, escaped(kernels[parent].name));
    html += draw_graph(kernels, members, times);
  }
  return html;
}

std::string describe_runs(Kernels kernels, const Findings& findings) {
  if (!findings.excuse.empty()) return text("<p>It was not run: {}.</p>\n", escaped(findings.excuse));
  std::string html = as_html(table_of_times(kernels, findings.times, findings.runs));
  if (const Table lines = table_of_lines(kernels, findings.times, findings.runs, findings.read_line);
      lines.rows.size() > 1)
    html +=
        "<h2>Source lines</h2>\n<p>A kernel counts towards the line of its main op. Brief work within a loop is "
        "sampled.</p>\n" +
        as_html(lines);
  if (!findings.peak) return html;
  html += text(
      "<h2>Share of the machine's peak</h2>\n<p>The peaks are {:.0f} GFLOP/s, on a large product in f32, and {:.0f} "
      "GB/s, "
      "on arrays that no cache holds. A kernel whose arrays are in a cache can pass the second.</p>\n",
      findings.peak->flops_per_second / 1e9, findings.peak->bytes_per_second / 1e9);
  return html + as_html(table_of_speeds(kernels, findings.times, *findings.peak));
}

}  // namespace

std::string write_page(const std::string& title, const client::Executable& executable, const Findings& findings) {
  const Kernels kernels = executable.kernels();
  const client::MemoryUse& memory = executable.memory_use();
  std::string html(kHead);
  html += text("<title>{0}</title>\n<h1>{0}</h1>\n", escaped(title));
  html += text("<p>Kernels: {}. Arguments: {}. Results: {}. Constants: {}. Workspace: {}.</p>\n", kernels.size(),
               describe_bytes(memory.arguments), describe_bytes(memory.results),
               describe_bytes(memory.footprint.constant_bytes), describe_bytes(memory.footprint.workspace_bytes));
  html += "<h2>Profile</h2>\n" + describe_runs(kernels, findings);
  html += "<h2>Memory over time</h2>\n" + draw_memory(kernels);
  html += "<h2>Fused graph</h2>\n" + draw_graphs(kernels, findings.times);
  return html + "<h2>Ops, after optimisation</h2>\n" + as_html(table_of_ops(*executable.module().entry));
}

}  // namespace rabbet::cli
