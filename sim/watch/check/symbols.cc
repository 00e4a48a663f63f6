#include "sim/watch/check/symbols.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "sim/util/mutex.h"
#include "sim/watch/check/words.h"

namespace fisim::check {
namespace {

template <typename T>
using Malloced = std::unique_ptr<T, decltype([](T* p) { std::free(p); })>;

std::string OrEmpty(const char* text) { return text != nullptr ? text : ""; }

// "Ring::Push", from a symbol: parameters, template arguments and a return type
// would only bury the name.
std::string FunctionName(const std::string& symbol) {
  const Malloced<char> demangled(
      absl::StartsWith(symbol, "_Z")
          ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
          : nullptr);
  if (demangled == nullptr) return symbol.substr(0, symbol.find('.'));
  std::string name;
  int depth = 0;
  for (const char letter : absl::StrReplaceAll(
           demangled.get(), {{"(anonymous namespace)::", ""}})) {
    if (absl::StrContains("(<[{", letter)) ++depth;
    if (depth == 0) name += letter;
    if (absl::StrContains(")>]}", letter) && depth > 0) --depth;
  }
  name =
      absl::StrReplaceAll(name, {{" const", ""}, {"::::operator", "::lambda"}});
  name.erase(name.find_last_not_of(' ') + 1);
  return name.substr(name.rfind(' ') + 1);
}

std::string FunctionName(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* symbol = dwarf_formstring(
      dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return symbol != nullptr ? FunctionName(symbol)
                           : OrEmpty(dwarf_diename(&function));
}

Dwarf_Word Number(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

// The inlined calls that hold `address`, outermost first. libdw's own
// dwarf_getscopes misses functions that are nested in one without the address,
// as lambdas are.
bool FindInlined(Dwarf_Die& parent, Dwarf_Addr address,
                 std::vector<Dwarf_Die>& found) {
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0;
       end = dwarf_siblingof(&die, &die)) {
    const bool holds = dwarf_haspc(&die, address) == 1;
    if (holds && dwarf_tag(&die) == DW_TAG_inlined_subroutine) {
      found.push_back(die);
    }
    if (FindInlined(die, address, found) || holds) return true;
  }
  return false;
}

// `site` has all but the file and the line.
std::vector<CallSite> ReadDebugInfo(Dwfl_Module* module, Dwarf_Addr address,
                                    CallSite site) {
  // Clang writes no table of address ranges, so each unit is asked in turn.
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = nullptr;
  do {
    unit = dwfl_module_nextcu(module, unit, &bias);
  } while (unit != nullptr && dwarf_haspc(unit, address - bias) != 1);
  Dwarf_Line* line =
      unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
  Dwarf_Files* files = nullptr;
  if (line == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0) {
    return {site};
  }
  site.file = OrEmpty(dwarf_linesrc(line, nullptr, nullptr));
  dwarf_lineno(line, &site.line);

  std::vector<Dwarf_Die> inlined;
  FindInlined(*unit, address - bias, inlined);
  std::vector<CallSite> frames;
  for (auto call = inlined.rbegin(); call != inlined.rend(); ++call) {
    frames.push_back(site);
    frames.back().function = FunctionName(*call);
    site.file = OrEmpty(
        dwarf_filesrc(files, Number(*call, DW_AT_call_file), nullptr, nullptr));
    site.line = static_cast<int>(Number(*call, DW_AT_call_line));
  }
  frames.push_back(site);
  return frames;
}

// A program that has been rebuilt since it started can still be read.
int FindElf(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
            char** path, Elf** elf) {
  constexpr char kProgram[] = "/proc/self/exe";
  std::error_code unreadable;
  const bool is_program =
      std::filesystem::read_symlink(kProgram, unreadable) == name;
  return dwfl_linux_proc_find_elf(
      module, data,
      is_program && absl::EndsWith(name, " (deleted)") ? kProgram : name, base,
      path, elf);
}

// Only in local files. When libdw's standard search finds none, it starts a
// debuginfod client, and with it curl and OpenSSL, inside the program's call.
int FindDebugInfo(Dwfl_Module* module, void** data, const char* name,
                  Dwarf_Addr base, const char* path, const char* link,
                  GElf_Word checksum, char** found) {
  const std::filesystem::path directory =
      std::filesystem::path(OrEmpty(path)).parent_path();
  const auto holds_link = [link](const std::filesystem::path& place) {
    std::error_code unreadable;
    return link != nullptr && std::filesystem::exists(place / link, unreadable);
  };
  const bool linked = holds_link(directory) ||
                      holds_link(directory / ".debug") ||
                      holds_link("/usr/lib/debug" / directory.relative_path());
  return (linked ? dwfl_standard_find_debuginfo : dwfl_build_id_find_debuginfo)(
      module, data, name, base, path, link, checksum, found);
}

// One for the process, since a search meets the same places on every seed.
class Symbolizer {
 public:
  static Symbolizer& Get() {
    static auto* const symbolizer = new Symbolizer;
    return *symbolizer;
  }

  const std::vector<CallSite>& Frames(const void* return_address) {
    const util::Hold lock(mutex_);
    const auto [known, added] = frames_.try_emplace(return_address);
    std::vector<CallSite>& frames = known->second;
    if (added) {
      frames = LookUp(reinterpret_cast<Dwarf_Addr>(return_address) - 1);
      while (frames.size() > 1 && IsWrapper(frames.front())) {
        frames.erase(frames.begin());
      }
    }
    return frames;
  }

  // An address that stands for this place.
  const void* Intern(const char* file, int line) {
    const util::Hold lock(mutex_);
    const auto [place, added] = places_.emplace(file, line);
    if (added) frames_[&*place] = {{.file = file, .line = line}};
    return &*place;
  }

 private:
  Dwfl_Module* ModuleAt(Dwarf_Addr address)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    static constexpr Dwfl_Callbacks kCallbacks = {
        .find_elf = FindElf, .find_debuginfo = FindDebugInfo};
    if (session_ == nullptr) session_ = dwfl_begin(&kCallbacks);
    if (session_ == nullptr) return nullptr;
    // Libraries come and go. Those that are still there keep what was read.
    dwfl_report_begin(session_);
    dwfl_linux_proc_report(session_, getpid());
    dwfl_report_end(session_, nullptr, nullptr);
    return dwfl_addrmodule(session_, address);
  }

  std::vector<CallSite> LookUp(Dwarf_Addr address)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Dwfl_Module* module = address + 1 != 0 ? ModuleAt(address) : nullptr;
    if (module == nullptr) return {CallSite{}};
    Dwarf_Addr bias = 0;
    dwfl_module_getelf(module, &bias);
    const char* path = dwfl_module_info(module, nullptr, nullptr, nullptr,
                                        nullptr, nullptr, nullptr, nullptr);
    return ReadDebugInfo(module, address,
                         {.function = FunctionName(
                              OrEmpty(dwfl_module_addrname(module, address))),
                          .library = std::string(BaseName(OrEmpty(path))),
                          .offset = address - bias});
  }

  util::Mutex mutex_;
  Dwfl* session_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::set<std::pair<const char*, int>> places_ ABSL_GUARDED_BY(mutex_);
  std::unordered_map<const void*, std::vector<CallSite>> frames_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace

const std::vector<CallSite>& FramesAt(const void* return_address) {
  return Symbolizer::Get().Frames(return_address);
}

const void* AddressFor(const char* file, int line) {
  return Symbolizer::Get().Intern(file, line);
}

bool IsWrapper(const CallSite& frame) {
  return frame.file.empty() ? absl::StartsWith(frame.function, "fi_")
                            : absl::StartsWith(frame.function, "fi_") &&
                                  absl::StrContains(frame.file, "rdma/f");
}

}  // namespace fisim::check
