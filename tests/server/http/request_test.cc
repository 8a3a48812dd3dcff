// From bytes to a request message.
#include <gmock/gmock.h>

#include "proto/api.pb.h"
#include "server/http/binding.h"
#include "server/http/guards.h"
#include "server/http/parser.h"
#include "tests/support/errors.h"

namespace torchdog::http {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// The status of the refusal, or 0 if a request is whole, or -1 if more is awaited.
int Parsed(std::string_view bytes, std::size_t piece, std::string* body = nullptr) {
  Parser parser;
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    parser.Add(bytes.substr(at, piece));
    Parser::Step step = parser.Next();
    if (step == Parser::Step::kHeader) step = parser.Next();
    if (step == Parser::Step::kFailed) return parser.failure().status;
    if (body != nullptr) *body = parser.request().body;
    if (step == Parser::Step::kRequest) return 0;
  }
  return -1;
}

TEST(HttpParser, TakesBytesInPiecesOfAnySize) {
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (const std::size_t piece : {1U, 7U, 8192U}) {
    std::string body;
    EXPECT_EQ(Parsed("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}", piece, &body), 0);
    EXPECT_EQ(body, "{}");
    EXPECT_EQ(Parsed(chunked + "1\r\n[\r\n1\r\n]\r\n0\r\n\r\n", piece, &body), 0);
    EXPECT_EQ(body, "[]");
    EXPECT_EQ(Parsed(chunked + "0\r\n\r\n", piece, &body), 0);
    EXPECT_EQ(body, "");
    EXPECT_EQ(Parsed(chunked + "100001\r\n", piece), 413);
    EXPECT_EQ(Parsed(chunked + "1;" + std::string(kLargestHeader, 'x'), piece), 431);
    EXPECT_EQ(Parsed("GET /" + std::string(kLargestHeader, 'x'), piece), 431);
    EXPECT_EQ(Parsed("POST / HTTP/1.1\r\nContent-Length: 1048577\r\n\r\n", piece), 413);
  }
}

TEST(HttpParser, RefusesABodyOfDoubtfulLength) {
  for (const std::string headers :
       {"Content-Length: 1\r\nContent-Length: 2", "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip", "Content-Length: -1"}) {
    EXPECT_EQ(Parsed("POST / HTTP/1.1\r\n" + headers + "\r\n\r\n", 100), 400) << headers;
  }
}

TEST(HttpTarget, IsDecodedAfterItIsSplit) {
  const Target target = ParseTarget("/runs/a%2Fb+c?test=x%26y+z%2B&&flag");
  EXPECT_EQ(MatchPath("/runs/{key}", target), (Parameters{{"key", "a/b+c"}}));
  EXPECT_EQ(target.query, (Parameters{{"test", "x&y z+"}, {"flag", ""}}));
  EXPECT_FALSE(MatchPath("/runs/{key}", ParseTarget("/runs/")));
  EXPECT_FALSE(MatchPath("/runs/{key}", ParseTarget("/runs/a/b")));
  for (const char* bad : {"/%", "/%1", "/?a=%zz", "/%-1"}) {
    EXPECT_THAT(ErrorOf([&] { ParseTarget(bad); }), HasSubstr("stray '%'"));
  }
}

TEST(HttpGuards, KnowTheNamesOfLoopback) {
  for (const char* host : {"localhost", "LOCALHOST:80", "127.0.0.1:7879", "127.9.9.9", "[::1]:1"}) {
    EXPECT_NO_THROW(GuardAgainstBrowsers({.host = host}, false)) << host;
  }
  for (const char* host : {"127.0.0.1.example.com", "localhost.example.com:80", "0.0.0.0",
                           "127.0.0.256", "localhost:80, example.com", "[::]"}) {
    EXPECT_THROW(GuardAgainstBrowsers({.host = host}, false), Refusal) << host;
    EXPECT_NO_THROW(GuardAgainstBrowsers({.host = host}, true)) << host;
  }
}

TEST(HttpGuards, TakeAnotherPortForAnotherOrigin) {
  const Request request{.host = "localhost:7879", .origin = "http://localhost:3000"};
  EXPECT_THROW(GuardAgainstBrowsers(request, true), Refusal);
}

TEST(HttpBinding, ReadsEnumsByTheirPublicNames) {
  pb::ListResultsRequest request;
  Bind(request, {{"outcome", "timed_out"}, {"cell", "9007199254740993"}}, "");
  EXPECT_EQ(request.outcome(), pb::OUTCOME_TIMED_OUT);
  EXPECT_EQ(request.cell(), 9007199254740993);
  EXPECT_THAT(ErrorOf([&] { Bind(request, {{"outcome", "green"}}, ""); }),
              StartsWith("outcome is 'green': expected one of passed, "));
}

TEST(HttpBinding, NamesWhatIsWrongInABody) {
  const auto error = [](std::string_view body) {
    pb::SubmitRequest request;
    return ErrorOf([&] { Bind(request, {{"key", "a"}}, body); });
  };
  EXPECT_EQ(error(R"({"priority": -1, "expire_s": 1e3, "cells": null})"), "(nothing was thrown)");
  EXPECT_EQ(error(R"({"key": "b"})"), "key is given twice");
  EXPECT_EQ(error(R"({"cells": [{}, {"wanted": {"torch": 2.10}}]})"),
            "cells[1].wanted['torch'] must be a JSON string, not number");
  EXPECT_EQ(error(R"({"cells": [{"want": {}}]})"),
            "unknown parameter 'cells[0].want'; there are wanted");
  EXPECT_THAT(error(R"({"priority": 2147483648})"), HasSubstr("expected a whole number"));
  EXPECT_THAT(error(R"({"priority": 1.5})"), HasSubstr("expected a whole number"));
  EXPECT_THAT(error(R"({"expire_s": 1e999})"), StartsWith("the body is not JSON"));
}

}  // namespace
}  // namespace torchdog::http
