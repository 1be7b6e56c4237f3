"""How tools report, a row for each. The hook imports this.

A pattern is matched at the start of each line of an output that holds the row's clue. Lines are stripped,
and have lost the `PREFIXES`. The tests run every sample.
"""

_FILE = r"(?P<file>(?:[A-Za-z]:)?[^\s:()]+\.\w{1,8})"
_MESSAGE = r":? +(?:- )?(?!note|help|info)(?P<line>\S.*)"
_SECONDS = r"(?: [(\[]?[\d.]+ ?m?s[)\]]?)?$"

# fmt: off
# What runners put before another program's line: the runner, the pattern, and a sample of it.
PREFIXES = (
    ("GitHub Actions", r"(?:[^\t\n]++\t[^\t\n]++\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ",
     "build\tTest\t2026-01-02T03:04:05.6Z "),
    ("mise", r"\[[a-z][\w:./@-]*\] ", "[lint:go] "),
    ("Docker", r"#\d+ [\d.]+ ", "#7 0.412 "),
    ("Compose", r"[\w.-]+-\d+ +\| ", "web-1  | "),
    ("pytest", r"E   +", "E   "),
    ("npm", r"npm (?:ERR!|error) ", "npm error "),
    ("Terraform", r"│ (?=\w+: )", "│ "),
    ("Turborepo", r"(?:@[\w./-]++[: ]|[\w./-]++:)[a-z][\w:-]*:(?: |$)", "web:build: "),
)

# The kind, the tool, the clue, the pattern, and a sample. Of two rows that fit a line, the first counts.
# A `finding` is a linter's if its message has one of the `RULES`, and else a compiler's error.
CAUSES = (
    ("lint", "ESLint", "  ", r"\d+:\d+ +(?:error|warning|✖) +(?P<line>\S.*?)  +(?P<rule>[\w@/.-]+)$",
     "3:7  error  'x' is never used  no-unused-vars"),
    ("lint", "Biome", "━━━", r"(?:at )?\S+\.\w\S* (?P<rule>[a-z]\S*)[ A-Z]* ━+\n(?:[×✖!⚠ℹi] )?(?P<line>.+)",
     "a.ts:1:7 lint/style/useConst  FIXABLE  ━━━━\n\n× This is never assigned again."),
    ("lint", "Ruff", "--> ", r"(?P<line>(?P<rule>[A-Z]{1,4}\d{2,4}) .*)\n--> ",
     "E501 Line too long (99 > 88)\n --> a.py:3:89"),
    ("lint", "Clippy", "--> ",
     r"(?P<line>error.*)\n--> .*(?:\n(?!error|warning).*){0,30}?"
     r"(?:rust-clippy/\S+#|`-D (?!warnings)|#\[(?:warn|deny)\()(?:clippy::)?(?P<rule>[\w-]+)",
     "error: unneeded `return`\n --> a.rs:2:5\n = note: `-D clippy::needless-return` implied"),
    ("lint", "pre-commit", "..Failed", r"(?P<rule>\w[\w -]*)\.{3,}Failed$", "ruff-format.......Failed"),
    ("lint", "golangci-lint", " issues:", r"\* (?P<rule>(?!typecheck)[a-z]\w+): \d+$",
     "1 issues:\n* errcheck: 1"),
    ("unformatted", "Biome", "Formatter", r"× Formatter would have", "× Formatter would have printed:"),
    ("unformatted", "rustfmt", "Diff in", r"Diff in \S", "Diff in src/a.rs:3:"),
    ("unformatted", "Black, Ruff", "ould reformat", r"[Ww]ould reformat:? \S", "Would reformat: a.py"),
    ("unformatted", "Prettier", "Code style", r"Code style issues", "[warn] Code style issues found."),
    ("finding", "rustc", "--> ", rf"(?P<line>error.*)\n--> {_FILE}",
     "error[E0308]: mismatched types\n --> src/a.rs:1:1"),
    ("finding", "Go, GCC, Swift, Kotlin", ":", rf"(?:at |vet\S*: |e: (?:file:)?)?{_FILE}:\d+:\d+{_MESSAGE}",
     "main.go:5:2: undefined: tax"),
    ("finding", "javac, mypy", ":", rf"{_FILE}:\d+(?=:? (?:error|warning|[A-Z]+\d\d+)\b){_MESSAGE}",
     "Cart.java:3: error: cannot find symbol"),
    ("finding", "tsc, MSBuild", "): ", rf"{_FILE}\(\d+,\d+\){_MESSAGE}",
     "a.ts(3,9): error TS2304: Cannot find name 'fetch'."),
    ("finding", "Maven", "[ERROR]", rf"\[ERROR\] {_FILE}:\[\d+,\d+\]{_MESSAGE}",
     "[ERROR] /src/Cart.java:[3,9] cannot find symbol"),
    ("test", "Go, unittest", "FAIL: ", rf"(?:--- )?FAIL: (?P<test>.+?){_SECONDS}", "--- FAIL: TestA (0.1s)"),
    ("test", "Bun", "(fail) ", rf"\(fail\) (?P<test>.+?){_SECONDS}", "(fail) cart > adds tax [1.2ms]"),
    ("test", "pytest", "FAILED ", r"FAILED (?P<test>\S+::.+?)(?: - .*)?$", "FAILED a.py::test_a - assert 0"),
    ("test", "Jest", "● ", r"● (?P<test>.* › .*)", "● cart › adds tax"),
    ("test", "Vitest", "FAIL ", rf"FAIL +(?P<test>\S+ > .+?){_SECONDS}", " FAIL  a.test.ts > cart > adds"),
    ("test", "TAP style", "ms", r"[✕✗×] (?P<test>.+) \(?\d+ ?ms\)?$", "✕ adds tax (3 ms)"),
    ("test", "dotnet", "Failed ", r"Failed (?P<test>.+) \[\d", "Failed Shop.CartTests.AddsTax [3 ms]"),
    ("test", "RSpec", "rspec ", r"rspec \S+ # (?P<test>.+)", "rspec ./spec/a_spec.rb:3 # Cart adds tax"),
    ("test", "PHPUnit", "::", r"\d+\) (?P<test>\S+::\w+)", "1) Tests\\CartTest::testTax"),
    ("test", "Cargo", " FAILED", r"test (?P<test>\S+) \.\.\. FAILED", "test cart::tax ... FAILED"),
    ("test", "Rust", "panicked", r"thread '(?P<test>(?!main')\S+)'.* panicked", "thread 'tax' panicked"),
    ("test", "XCTest", "' failed", r"Test [Cc]ase '(?P<test>.+)' failed", "Test Case 'Cart.testTax' failed"),
    ("test", "Gradle", " FAILED", r"(?P<test>\S+ > .+) FAILED$", "CartTest > addsTax() FAILED"),
    ("error", "most programs", "",
     r"(?:[\w.-]+:? )?\[?(?i:error|fatal(?: error)?|panic)(?:\[\w+\]| [A-Z]*\d+(?: \(\w+\))?)?[:\]] +\S",
     "fatal: not a git repository"),
    ("error", "loggers", "", r"ERROR +\S|(?:time=\S+ )?level=(?:error|fatal) ", "level=error msg=no.config"),
    ("error", "exceptions", "",
     r"(?:Uncaught |Unhandled exception\. |Caused by: |Exception in thread \S+ )?"
     r"(?:[\w$]+[.:\\]+)*[A-Z]\w*(?:Error|Exception|Denied|NotFound|Refused)(?: \[\w+\])?: \S",
     "java.io.IOException: disk is full"),
    ("error", "Ruby", ":in ", r"\S+:\d+:in .*\(\S*(?:Error|Exception)\)$",
     "a.rb:1:in 'f': no adapter for pg (LoadError)"),
    ("error", "Gradle", "went wrong:", r"\* What went wrong:\n(?:.+\n(?=> ))*(?:> )?(?P<line>.+)",
     "* What went wrong:\nExecution failed for task ':a'.\n> invalid source release: 21"),
    ("error", "CMake", "CMake Error", r"CMake Error at .*:\n(?P<line>.+)",
     "CMake Error at CMakeLists.txt:9 (find_package):\n  Qt6 has no configuration file"),
    ("error", "Elixir", "** (", r"\*\* \([\w.]+\) \S", "** (Mix) The database has no owner"),
    ("error", "R", "Error in ", r"Error in \S+\(.*\) : \S", "Error in library(sf) : there is no package sf"),
    ("error", "PDO", "SQLSTATE[", r"SQLSTATE\[\w+\]", "SQLSTATE[HY000] [2002] Connection refused"),
)

# Where a finding's message has its rule: the tool, the pattern, a sample, and the rule in it.
RULES = (
    ("golangci-lint", r"^([\w-]+): .* \(([\w-]+)\)$", "G104: Errors unhandled (gosec)", "G104 gosec"),
    ("Flake8", r"^(?!TS|CS)([A-Z]{1,4}\d{2,4})\b(?!:? *error)", "F401 `os` is unused", "F401"),
    ("RuboCop", r"^([A-Za-z][\w-]*(?:/[A-Za-z][\w-]*)+)(?::|  |$)", "Style/Not: Use `!`.", "Style/Not"),
    ("SwiftLint", r" \(([a-z][\w-]{2,})\)$", "Line is too long (line_length)", "line_length"),
    ("ktlint", r" \((standard:[\w-]+)\)$", "Wildcard import (standard:no-wildcard)", "standard:no-wildcard"),
    ("ShellCheck, mypy", r" \[([\w@/:=-]{3,})\]$", "Quote this. [SC2046]", "SC2046"),
)

# What a runner says of the whole run, which a pipe cannot hide. The columns are those of `CAUSES`.
OUTCOMES = (
    ("failed", "most test runners", " fail",
     r"(?i:\W*(?:(?:tests?|executed)\b.*\b|(?:\d+ \w+, )*)[1-9]\d* fail)", "Tests: 1 failed, 4 passed"),
    ("failed", "pytest, Bun", " error", r"\W*(?:\d+ \w+, )*[1-9]\d* error", "=== 1 error in 0.1s ==="),
    ("failed", "JUnit, dotnet", "Fail", r".*Fail(?:ures|ed): +[1-9]", "Tests run: 3, Failures: 1"),
    ("failed", "Go", "FAIL", r"FAIL\b", "FAIL\tshop\t0.1s"),
    ("failed", "Gradle, Xcode", "FAIL", r"\W*(?:INFO\W+)?(?:BUILD|Build|TEST) FAIL", "BUILD FAILED in 2s"),
    ("failed", "Make", "***", r"make\S*: \*\*\*", "make: *** [all] Error 2"),
    ("failed", "npm", "log of", r"A complete log of", "npm error A complete log of this run is in a.log"),
    ("failed", "pnpm", "ELIFECYCLE", r"ELIFECYCLE", " ELIFECYCLE  Test failed."),
    ("failed", "Bun", "exited with", r"error: script .* exited with", 'error: script "a" exited with code 1'),
    ("failed", "mise", "task failed", r"ERROR task failed", "[lint] ERROR task failed"),
    ("failed", "most linters", "Found ", r"Found [1-9]\d* errors?\b(?! \(\d+ fixed, 0)", "Found 2 errors."),
    ("empty", "most test runners", "o test", r".*\b[Nn]o tests? (?:ran|to run|found|matches)",
     "=== no tests ran in 0.1s ==="),
    ("empty", "Cargo", "0 passed", r".* 0 passed; 0 failed;.* [1-9]\d* filtered",
     "test result: ok. 0 passed; 0 failed; 9 filtered out"),
    ("passed", "most test runners", " pass", r"(?i:\W*(?:test.*\b)?[1-9]\d* pass)", "9 passed in 1s"),
    ("passed", "RSpec, XCTest", " 0 failures", r".*\d \w+,(?: with)? 0 failures", "3 examples, 0 failures"),
    ("passed", "dotnet", "Passed!", r"Passed!", "Passed!  - Failed: 0, Passed: 12"),
    ("passed", "Go", "ok  ", r"ok\s+\S+\s+\S+$", "ok  \tshop\t0.1s"),
)

# What a runner adds to any failure. It names no cause. The runner, a pattern to search for, a sample.
TRAILERS = (
    ("most runners", r"(?i:exit(?:ed)?(?: with)?(?: non-zero| exit)? (?:code|status|\(\d))",
     'error: script "test" exited with code 1'),
    ("most runners", r"(?i:^\W*(?:(?:error|fatal|elifecycle)\W+)?(?:\S+ +){0,3}(?:failed|aborted)\W*$)",
     "ERROR task failed"),
    ("most runners", r"(?i:^\W*(?:error\W+)?(?:\w+ ){0,2}\d+ (?:\w+ )?(?:error|issue|problem|warning)s?\b)",
     "Found 3 errors."),
    ("most tools", r"(?i:^(?:\[\w+\] )?(?:for more information|\[help \d)|re-?run \w+ (?:using|with))",
     "For more information, try '--help'."),
    ("Make", r"\*\*\* \[", "make: *** [all] Error 2"),
    ("Cargo", r"to rerun|previous errors?\b|build failed, waiting",
     "error: test failed, to rerun pass `--lib`"),
    ("npm", r"A complete log|^Lifecycle script", "A complete log of this run can be found in a.log"),
    ("Git", r"failed to push some", "error: failed to push some refs to 'origin'"),
    ("Gradle, Maven", r"^Execution failed for task|COMPILATION ERROR|compiler error output",
     "Execution failed for task ':app:test'."),
    ("Biome", r"Some \w+ were emitted", "× Some errors were emitted while running checks."),
)

# An agent's own slips, which happen in every project and teach nothing: the slip, the pattern, a sample.
MECHANICS = (
    ("cancelled", r"Cancelled: parallel|Sibling tool call", "Cancelled: parallel tool call errored"),
    ("declined", r"The user doesn't want", "The user doesn't want to proceed with this tool use."),
    ("a wrong path", r"(?:File|Path|Directory) (?:does not exist|not found)|EISDIR", "File does not exist."),
    ("a long file", r"File content .* exceeds", "File content (40000 tokens) exceeds the maximum"),
    ("bad arguments", r"InputValidationError|No task found", "InputValidationError: Read failed"),
)
# fmt: on
