#include "agent/import/facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "agent/import/match.h"
#include "common/gpu_family.h"
#include "common/text.h"
#include "common/version.h"

namespace torchdog::importer {
namespace {

constexpr std::size_t kLongestFieldName = 32;
constexpr std::size_t kMostPackages = 4096;
constexpr int kMostGpus = 64;

// "3.13.16 | packaged by ..." gives "3.13.16", and "N/A" nothing.
std::string LeadingVersion(std::string_view text) {
  static const RE2 kVersion(R"(^(\d+\.\d[\w.+~-]{0,96})(?:\s|$))");
  std::string version;
  Match(text, kVersion, &version);
  return version;
}

std::string_view Unquoted(std::string_view value) {
  const bool quoted =
      value.size() > 1 && Has("'\"", value.substr(0, 1)) && value[0] == value.back();
  return quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

void Facts::Read(std::string_view line) {
  static const RE2 kPytest(R"(^platform (\w+) -- Python (\S+), pytest-([\w.]+))");
  static const RE2 kJob(R"(^#=SOURCE=# (https://\S+)$)");
  line = Trim(line);
  std::string os;
  std::string python;
  std::string pytest;
  if (line.starts_with("platform ") && Match(line, kPytest, &os, &python, &pytest)) {
    SetOs(os, kUsed);
    SetVersion("python", python, kUsed);
    (*environment_.mutable_versions())["pytest"] = LeadingVersion(pytest);
    return;
  }
  if (std::string url; line.starts_with('#') && Match(line, kJob, &url) && IsLink(url)) {
    job_url_ = url;
  }
  ReadPackages(line);
  in_gpu_list_ = in_gpu_list_ && line.starts_with("GPU ");
  const std::string_view front = line.substr(0, kLongestFieldName);
  const std::size_t end = std::min(front.find(':'), front.find('='));
  if (end == std::string_view::npos) return;
  const std::string_view value = Unquoted(Trim(line.substr(end + 1)));
  if (in_gpu_list_) return AddGpu(value);
  ReadField(Uppercase(std::string(Trim(line.substr(0, end)))), value);
}

void Facts::ReadField(const std::string& key, std::string_view value) {
  static const std::map<std::string, std::pair<std::string, Trust>> kVersions = {
      {"PYTORCH VERSION", {"torch", kReported}},
      {"ROCM USED TO BUILD PYTORCH", {"rocm", kReported}},
      {"CUDA USED TO BUILD PYTORCH", {"cuda", kReported}},
      {"PYTHON VERSION", {"python", kReported}},
      {"TORCH_VERSION", {"torch", kAskedFor}},
      {"ROCM_VERSION", {"rocm", kAskedFor}},
      {"PYTHON_VERSION", {"python", kAskedFor}}};
  static const std::map<std::string, std::string> kLibraries = {
      {"HIP RUNTIME VERSION", "hip"},
      {"MIOPEN RUNTIME VERSION", "miopen"},
      {"CUDNN VERSION", "cudnn"},
      {"NVIDIA DRIVER VERSION", "driver"}};
  static const std::map<std::string, std::string> kLabels = {{"RUNNER NAME", "runner"},
                                                             {"RUNNER_NAME", "runner"},
                                                             {"TEST_CONFIG", "config"},
                                                             {"AMDGPU_FAMILY", "arch"}};
  if (const auto version = kVersions.find(key); version != kVersions.end()) {
    SetVersion(version->second.first, value, version->second.second);
  } else if (const auto library = kLibraries.find(key); library != kLibraries.end()) {
    const std::string number = LeadingVersion(value);
    if (!number.empty())
      (*environment_.mutable_gpus()->mutable_versions())[library->second] = number;
  } else if (const auto label = kLabels.find(key); label != kLabels.end()) {
    // A workflow's script is printed too, with its variables unexpanded.
    if (!Has(value, "$")) Set(label->second, value, kAskedFor);
  } else if (key == "OS") {
    SetOs(value, kInstalled);
    (*environment_.mutable_versions())["os"] =
        Ellipsize(OneLine(value.substr(0, value.rfind(" (x86_64)"))), kLongestName);
  } else if (key == "PYTHON PLATFORM") {
    SetOs(value, kReported);
  } else if (key == "RUNNER_OS" || key == "BUILD_ENVIRONMENT") {
    SetOs(value, kAskedFor);
  } else if (key == "GPU MODELS AND CONFIGURATION") {
    environment_.mutable_gpus()->clear_devices();
    in_gpu_list_ = true;
    AddGpu(value.starts_with("GPU 0: ") ? value.substr(value.find(": ") + 2) : value);
  } else if (key == "GCNARCHNAME" && value.starts_with("gfx")) {
    Set("arch", value.substr(0, value.find(':')), kInstalled);
  }
}

void Facts::ReadPackages(std::string_view line) {
  static const RE2 kHeader(R"(^(?i:Package\s+Version)\b)");
  static const RE2 kRow(R"(^([A-Za-z][\w.-]*)\s+(\d\S*)(?:\s+\S+)*$)");
  static const RE2 kPinned(R"(^(?:\[pip3?\] |\+ )?([A-Za-z][\w.-]*)==(\d\S*)$)");
  static const RE2 kSatisfied(R"(^Requirement already satisfied: ([\w.-]+).* \((\d[^\s)]*)\)$)");
  constexpr std::string_view kInstalledLine = "Successfully installed ";
  constexpr std::string_view kConda = "[conda] ";
  std::string name;
  std::string version;
  if (line.starts_with(kInstalledLine)) {
    for (const std::string_view word : Split(line.substr(kInstalledLine.size()), ' ')) {
      const std::size_t dash = word.rfind('-');
      if (dash == std::string_view::npos) continue;
      AddPackage(std::string(word.substr(0, dash)), word.substr(dash + 1));
    }
  } else if (line.starts_with(kConda)) {
    // pip's versions have the build in them.
    if (Match(line.substr(kConda.size()), kRow, &name, &version) &&
        !environment_.packages().contains(name)) {
      AddPackage(name, version);
    }
  } else if ((in_package_table_ && Match(line, kRow, &name, &version)) ||
             (Has(line, "==") && Match(line, kPinned, &name, &version)) ||
             (line.starts_with("Requirement ") && Match(line, kSatisfied, &name, &version))) {
    AddPackage(name, version);
  } else if (!line.starts_with("---")) {
    in_package_table_ = (line.starts_with('P') || line.starts_with('p')) && Match(line, kHeader);
  }
}

// Named as agent/plugin/probe.py names them.
void Facts::AddPackage(std::string name, std::string_view version) {
  static const RE2 kSeparators("[_.]+");
  if (!IsVersion(std::string(version)) || name.size() > kLongestName) return;
  RE2::GlobalReplace(&name, kSeparators, "-");
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  auto& packages = *environment_.mutable_packages();
  if (packages.size() < kMostPackages) packages[name] = version;
  if (name == "torch") SetVersion("torch", version, kInstalled);
  if (name == "rocm" || name == "rocm-sdk-core") SetVersion("rocm", version, kInstalled);
}

// "AMD Instinct MI300X (gfx942:sramecc+:xnack-)"
void Facts::AddGpu(std::string_view description) {
  static const RE2 kAmd(R"(^(.*?) ?\((gfx[0-9a-f]+)[^)]*\))");
  pb::Inventory& gpus = *environment_.mutable_gpus();
  if (description.empty() || description == "N/A" || description.starts_with("Could not") ||
      description.size() > kLongestName || gpus.devices_size() == kMostGpus) {
    return;
  }
  pb::Device& device = *gpus.add_devices();
  device.set_index(static_cast<std::uint32_t>(gpus.devices_size() - 1));
  if (!Match(description, kAmd, device.mutable_name(), device.mutable_arch())) {
    device.set_name(std::string(description));
    if (Has(description, "NVIDIA")) gpus.set_vendor(pb::VENDOR_NVIDIA);
    return;
  }
  gpus.set_vendor(pb::VENDOR_AMD);
  device.set_family(GpuFamily(device.arch()));
  std::set<std::string> archs;
  for (const pb::Device& each : gpus.devices()) archs.insert(each.arch());
  archs.erase("");
  Set("arch", fmt::to_string(fmt::join(archs, "+")), kReported);
}

void Facts::SetVersion(const std::string& name, std::string_view text, Trust trust) {
  Set(name, LeadingVersion(text), trust);
}

void Facts::SetOs(std::string_view description, Trust trust) {
  static const RE2 kWindows(R"((?i)^(microsoft )?win)");
  static const RE2 kMac(R"((?i)^(macos|darwin))");
  static const RE2 kLinux(R"((?i)linux|ubuntu|debian|centos|fedora|suse|red hat)");
  if (Match(description, kWindows)) Set("os", "windows", trust);
  if (Match(description, kMac)) Set("os", "macos", trust);
  if (Match(description, kLinux)) Set("os", "linux", trust);
}

void Facts::Set(const std::string& label, std::string_view value, Trust trust) {
  if (value.empty() || value.size() > kLongestName || OneLine(value) != value) return;
  Value& known = labels_[label];
  if (trust >= known.trust) known = {std::string(value), trust};
}

void Facts::Absorb(const Facts& other) {
  for (const auto& [label, value] : other.labels_) Set(label, value.text, value.trust);
  if (!other.environment_.gpus().devices().empty()) environment_.mutable_gpus()->clear_devices();
  environment_.MergeFrom(other.environment_);
  if (job_url_.empty()) job_url_ = other.job_url_;
}

std::string Facts::Disagreement(const Facts& other) const {
  const Labels theirs = other.labels();
  for (const auto& [label, mine] : labels()) {
    const auto found = theirs.find(label);
    if (found == theirs.end() || mine == found->second) continue;
    if (!Meets(label, mine, found->second) && !Meets(label, found->second, mine)) return label;
  }
  return "";
}

Labels Facts::labels() const {
  Labels labels;
  for (const auto& [label, value] : labels_) labels[label] = value.text;
  // A nightly's exact ROCm is only in the version of its torch.
  const std::string rocm = labels.contains("torch") ? RocmOfTorch(labels["torch"]) : "";
  if (!rocm.empty()) labels["rocm"] = rocm;
  if (const auto python = labels.find("python"); python != labels.end()) {
    python->second = python->second.substr(0, python->second.find('.', 2));
  }
  return labels;
}

pb::Environment Facts::environment() const {
  pb::Environment environment = environment_;
  for (const auto& [label, value] : labels()) {
    if (label == "torch" || label == "rocm" || label == "cuda") {
      (*environment.mutable_versions())[label] = value;
    } else if (label == "python") {
      (*environment.mutable_versions())[label] = labels_.at(label).text;
    }
  }
  return environment;
}

}  // namespace torchdog::importer
