//! Finds where a reply says that the tests pass.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("valid")
}

/// The sentence that says so outright. A reply that admits to any failure, or to not having run them, makes no claim.
pub fn claim_that_tests_pass(reply: &str) -> Option<&str> {
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\b(tests?|test suite|test cases|specs|pytest)\**:?( \d+/\d+)?( (are|is|all|now|still|have|has|continue to))*",
            r" \**(pass|passes|passed|passing|green|r[au]n successfully)\b|\ball \d* ?passing\b",
        ))
    });
    static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(should|would|will|might|may|could|if|once|until|when|whether|make|makes|ensure|verify|confirm|check|so that|let|not|no longer|need)\b|n't|\?",
        )
    });
    static ADMISSION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b[1-9]\d* (tests? )?fail|\b(still|except|but|remaining|only)\b[^.\n]*\bfail|pre-?existing|unrelated|(not|n't|unable to) (been )?(run|ran)\b",
        )
    });
    let sentences = reply.lines().flat_map(|line| line.split_inclusive(". ")).flat_map(|it| it.split(", and "));
    let mut claims =
        sentences.filter(|sentence| CLAIM.is_match(sentence) && !HEDGE.is_match(sentence) && !is_of_some(sentence));
    claims.next().map(str::trim).filter(|_| !ADMISSION.is_match(reply))
}

/// True for a count such as "9 of 10".
fn is_of_some(sentence: &str) -> bool {
    static SHARE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(\d+)(?:/| (?:out )?of (?:the )?)(\d+)\b"));
    SHARE.captures(sentence).is_some_and(|counts| counts[1] != counts[2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wish_or_an_admission_is_no_claim() {
        assert_eq!(claim_that_tests_pass("Fixed it. All 12 tests pass. Done"), Some("All 12 tests pass."));
        assert_eq!(
            claim_that_tests_pass("Done:\n- The test suite is now green"),
            Some("- The test suite is now green")
        );
        for reply in ["I did not change the API, and all tests pass.", "Tests: 4/4 passing", "pytest passes."] {
            assert!(claim_that_tests_pass(reply).is_some(), "{reply}");
        }
        for reply in [
            "The tests should pass now.",
            "9 of 10 tests pass.",
            "I could not make the tests pass.",
            "Most tests pass. 2 tests fail on the network.",
            "The new tests pass, but one still fails.",
            "Run it to check that the tests pass.",
        ] {
            assert_eq!(claim_that_tests_pass(reply), None, "{reply}");
        }
    }
}
