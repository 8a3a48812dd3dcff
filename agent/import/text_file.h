// A file as UTF-8, a piece at a time, whether it was saved plain or gzipped, as UTF-8 or UTF-16.
#pragma once

#include <memory>
#include <string>

#include "agent/os/file.h"

struct gzFile_s;

namespace torchdog::importer {

class TextFile {
 public:
  // Throws UsageError if the file cannot be read, or is not text. It may be a pipe.
  explicit TextFile(const Path& path);

  // Empty at the end.
  std::string Read();
  // Why the text ended before the file should have, or nothing.
  const std::string& damage() const { return damage_; }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  void Fill();

  std::unique_ptr<gzFile_s, Close> file_;
  std::string bytes_;  // Read, and not yet decoded.
  std::string mark_;   // The byte order mark, if the text is UTF-16.
  std::string damage_;
};

}  // namespace torchdog::importer
