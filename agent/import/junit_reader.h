// JUnit XML, as pytest, PyTorch, unittest's XML runner and torchdog itself write it.
#pragma once

#include <string>
#include <string_view>

#include "agent/import/account.h"

namespace torchdog::importer {

// `head` is the start of a file's text.
bool LooksLikeXml(std::string_view head);

// XML that breaks off is read up to there, and the account says so. Throws UsageError if it is not
// JUnit, or nothing can be read.
Account ReadJUnit(std::string_view xml, const std::string& name);

}  // namespace torchdog::importer
