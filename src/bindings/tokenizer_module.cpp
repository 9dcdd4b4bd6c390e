// Cuts words into tokens. R/tokenizer.R does the Unicode work that finds the words.
//
// The tables are sorted R vectors, searched in place. A model thus holds plain data, and a call on
// one short text does not pay for building a hash table of the vocabulary.

#include <algorithm>
#include <queue>
#include <tuple>

#include "base/host.h"
#include "bindings/module.h"
#include "bindings/values.h"

namespace mx::r {
namespace {

using Ids = std::vector<int>;

std::string_view bytes_of(SEXP characters) {
  return {R_CHAR(characters), static_cast<size_t>(LENGTH(characters))};
}

/// A table of the model. Any `length` will do if it is negative.
SEXP table(SEXP model, const char* name, int type, R_xlen_t length = -1) {
  SEXP values = element(model, name);
  if (TYPEOF(values) != type || (length >= 0 && XLENGTH(values) != length)) {
    fail(ErrorKind::kArgument, "The model's tokeniser is damaged, in `", name, "`.");
  }
  return values;
}

/// Takes the longest token that starts the word, and then the same from what is left.
class WordPiece {
 public:
  explicit WordPiece(SEXP model)
      : prefix_(as_string(element(model, "prefix"), "prefix")),
        unknown_(static_cast<int>(as_count(element(model, "unknown"), "unknown"))),
        longest_word_(as_count(element(model, "longest_word"), "longest_word")) {
    SEXP tokens = table(model, "tokens", STRSXP);
    begin_ = STRING_PTR_RO(tokens);
    end_ = begin_ + XLENGTH(tokens);
    ids_ = INTEGER(table(model, "ids", INTSXP, XLENGTH(tokens)));
  }

  Ids operator()(std::string_view word) const {
    const auto starts_character = [](char byte) {
      return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
    };
    if (std::count_if(word.begin(), word.end(), starts_character) > longest_word_) {
      return {unknown_};
    }
    Ids ids;
    while (!word.empty()) {
      const auto [id, length] = longest_token(ids.empty() ? "" : prefix_, word);
      if (length == 0) return {unknown_};
      ids.push_back(id);
      word.remove_prefix(length);
    }
    return ids;
  }

 private:
  /// Its id and the bytes of `rest` that it covers, which are 0 if there is no such token.
  std::pair<int, size_t> longest_token(std::string candidate, std::string_view rest) const {
    std::pair<int, size_t> longest;
    const SEXP* at = begin_;
    for (size_t i = 0; i < rest.size(); ++i) {
      candidate.push_back(rest[i]);
      at = std::lower_bound(at, end_, candidate, [](SEXP token, const std::string& sought) {
        return bytes_of(token) < sought;
      });
      if (at == end_ || bytes_of(*at).substr(0, candidate.size()) != candidate) break;
      if (bytes_of(*at).size() == candidate.size()) longest = {ids_[at - begin_], i + 1};
    }
    return longest;
  }

  std::string prefix_;
  int unknown_;
  int64_t longest_word_;
  const SEXP* begin_ = nullptr;
  const SEXP* end_ = nullptr;
  const int* ids_ = nullptr;
};

/// Starts from a token for each byte, and merges neighbours: the pair of the lowest rank first, and
/// of equal pairs the leftmost. A heap keeps a very long word from taking quadratic time.
class BytePairs {
 public:
  explicit BytePairs(SEXP model)
      : bytes_(INTEGER(table(model, "bytes", INTSXP, 256))),
        base_(as_number(element(model, "base"), "base")) {
    SEXP pairs = table(model, "pairs", REALSXP);
    begin_ = REAL(pairs);
    end_ = begin_ + XLENGTH(pairs);
    ranks_ = INTEGER(table(model, "ranks", INTSXP, XLENGTH(pairs)));
    merged_ = INTEGER(table(model, "merged", INTSXP, XLENGTH(pairs)));
  }

  Ids operator()(std::string_view word) const {
    std::vector<Token> tokens;
    for (const char byte : word) {
      const int id = bytes_[static_cast<unsigned char>(byte)];
      const auto at = static_cast<ptrdiff_t>(tokens.size());
      if (id != NA_INTEGER) tokens.push_back({id, at - 1, at + 1});
    }
    if (tokens.empty()) return {};
    tokens.back().next = kNone;
    merge(tokens.data(), static_cast<ptrdiff_t>(tokens.size()));
    Ids ids;
    for (ptrdiff_t at = 0; at != kNone; at = tokens[static_cast<size_t>(at)].next) {
      ids.push_back(tokens[static_cast<size_t>(at)].id);
    }
    return ids;
  }

 private:
  static constexpr ptrdiff_t kNone = -1;

  /// A link of a list. One that was merged into its left neighbour has no `next`.
  struct Token {
    int id;
    ptrdiff_t previous;
    ptrdiff_t next;
  };

  /// The row of the merge of a token with the next one, or kNone.
  ptrdiff_t find_merge(const Token* tokens, ptrdiff_t left) const {
    if (left == kNone || tokens[left].next == kNone) return kNone;
    const double pair = (tokens[left].id * base_) + tokens[tokens[left].next].id;
    const double* found = std::lower_bound(begin_, end_, pair);
    return found != end_ && *found == pair ? found - begin_ : kNone;
  }

  void merge(Token* tokens, ptrdiff_t count) const {
    using Candidate = std::tuple<int, ptrdiff_t, ptrdiff_t>;
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto consider = [&](ptrdiff_t left) {
      const ptrdiff_t row = find_merge(tokens, left);
      if (row != kNone) candidates.emplace(ranks_[row], left, row);
    };
    for (ptrdiff_t left = 0; left < count; ++left) consider(left);
    for (size_t step = 0; !candidates.empty(); ++step) {
      host::check_interrupt_at(step);
      const auto [rank, left, row] = candidates.top();
      candidates.pop();
      // An earlier merge may have taken one of the two tokens.
      if (find_merge(tokens, left) != row) continue;
      Token& token = tokens[left];
      token.id = merged_[row];
      token.next = std::exchange(tokens[token.next].next, kNone);
      if (token.next != kNone) tokens[token.next].previous = left;
      consider(token.previous);
      consider(left);
    }
  }

  const int* bytes_;
  double base_;
  const double* begin_ = nullptr;
  const double* end_ = nullptr;
  const int* ranks_ = nullptr;
  const int* merged_ = nullptr;
};

/// A list with the ids of each of the `words`, which are in UTF-8.
template <class Model>
SEXP encode_words(SEXP words, const Model& model) {
  if (TYPEOF(words) != STRSXP) reject(words, "words", "strings");
  return make_list(static_cast<size_t>(XLENGTH(words)), [&](size_t i) {
    host::check_interrupt_at(i);
    const Ids ids = model(bytes_of(STRING_ELT(words, static_cast<R_xlen_t>(i))));
    SEXP result = allocate(INTSXP, static_cast<R_xlen_t>(ids.size()));
    std::copy(ids.begin(), ids.end(), INTEGER(result));
    return result;
  });
}

SEXP wordpiece_ids(SEXP words, SEXP model) { return encode_words(words, WordPiece(model)); }

SEXP bpe_ids(SEXP words, SEXP model) { return encode_words(words, BytePairs(model)); }

const Module kModule("tokenizer", {MX_FUNCTION(wordpiece_ids), MX_FUNCTION(bpe_ids)});

}  // namespace
}  // namespace mx::r
