"""Runs the example notebook in evcxr, then tests what crosses between cells."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

CHECKOUT = Path(__file__).resolve().parents[2]
# Seconds, for a cell that builds the engine on a busy machine. A hang ends here too.
PATIENCE = 900
# What the REPL prints after a cell, in the mode that it has for editors.
SUCCEEDED, FAILED = "\x91", "\x92"


class Repl:
    """evcxr, started in `folder`."""

    def __init__(self, program: str, folder: Path) -> None:
        clean = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("RDD_")
        }
        self.process = subprocess.Popen(
            [program, "--disable-readline", "--ide-mode"],
            cwd=folder,
            env=clean | {"EVCXR_CONFIG_DIR": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def run(self, title: str, code: str) -> str:
        """What a cell prints. It has to succeed."""
        start, watchdog = time.monotonic(), threading.Timer(PATIENCE, self.kill)
        watchdog.daemon = True
        watchdog.start()
        print(code.replace("\n", "\u2028"), file=self.process.stdin, flush=True)
        output = ""
        while (character := self.process.stdout.read(1)) not in (SUCCEEDED, FAILED, ""):
            output += character
        watchdog.cancel()
        print(f"{time.monotonic() - start:6.1f} s  {title}", flush=True)
        assert character == SUCCEEDED, f"{code}\n{output}"
        return output

    def kill(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)


def rows(output: str) -> list[list[str]]:
    lines = [line for line in output.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line[2:-2].split(" | ")] for line in lines]


def run_example(repl: Repl, docs: Path) -> None:
    notebook = json.loads((CHECKOUT / "examples/questions.ipynb").read_text())
    cells = {cell["id"]: "".join(cell["source"]) for cell in notebook["cells"]}
    code = [cell["id"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert code == [
        "depend",
        "context",
        "load",
        "first-question",
        "second-question",
        "plan",
    ], code
    words = [word for page in docs.glob("*.md") for word in page.read_text().split()]

    repl.run("start", "0")
    # The tested versions, whatever others publish today.
    shutil.copy(CHECKOUT / "Cargo.lock", os.environ["EVCXR_TMPDIR"])
    repl.run("depend", cells["depend"].replace('".."', json.dumps(str(CHECKOUT))))
    repl.run("context", cells["context"])
    repl.run("load", cells["load"])
    assert f"{len(words)}\n" in repl.run("first question", cells["first-question"])

    # From here on, only the cache has the input.
    shutil.rmtree(docs)
    answer = repl.run("second question", cells["second-question"])
    counts = Counter(word for word in words if len(word) >= 8)
    expected = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:5]
    assert rows(answer)[1:] == [[word, str(count)] for word, count in expected], answer

    assert "[MemoryOnly]" in repl.run("plan", cells["plan"])
    # The REPL shows only text, so ask for the picture that Jupyter gets.
    svg = repl.run("picture", "frequent.plan().to_svg()")
    svg = svg[svg.index("<svg") : svg.rindex(">") + 1]
    labels = "".join(ElementTree.fromstring(svg).itertext())
    assert "Stage 2" in labels and "[MemoryOnly]" in labels, labels


def run_checks(repl: Repl) -> None:
    repl.run(
        "handles from one cell",
        """
        let early = ctx.accumulator(0_u64);
        let base = ctx.per_executor("7".to_owned(), |text| text.parse::<i64>());
        let numbers = ctx.range(0..8, 4)
            .map(rdd::capture!([early] |n| { early.add(1); n }));
        let sorted = numbers.sort_by_desc(|n| *n);
        let joined = sorted.key_by(|n| *n)
            .broadcast_join(&ctx.parallelize([(1, 'a')], 1));
        joined.count()?;
        early.reset();
        ctx.set_job_description("asked earlier");
        """,
    )
    output = repl.run(
        "are used in another",
        """
        let late = ctx.accumulator(0_u64);
        let tasks = numbers.map(rdd::capture!([late, early, base] |n| {
            late.add(10);
            early.add(100);
            (n + **base, TaskContext::get().unwrap().partition_id())
        }));
        assert_eq!(tasks.top(1)?, [(14, 3)]);
        assert_eq!((early.value(), late.value()), (808, 80));
        // A failed task's additions do not count, if they are known to be a task's.
        let failing = numbers
            .map(rdd::capture!([late] |n| { late.add(1); assert!(n > 0); }));
        let message = failing.coalesce(1).count().unwrap_err().to_string();
        assert!(message.contains("in the code at src/lib.rs"), "{message}");
        assert_eq!(late.value(), 80);
        assert_eq!(joined.collect()?, [(1, (1, 'a'))]);
        assert_eq!(ctx.job_description().unwrap(), "asked earlier");
        ctx.parallelize(["<b>$1$\\nEVCXR_END_CONTENT".to_owned()], 1).show(1)?;
        sorted.show(1)?;
        """,
    )
    expected = [["value"], ["<b>$1$\\nEVCXR_END_CONTENT"], ["value"], ["7"]]
    assert rows(output) == expected, output

    output = repl.run(
        "progress, a refused cluster and the end",
        """
        ctx.range(0..2, 2)
            .for_each(|_| std::thread::sleep(std::time::Duration::from_secs(3)))?;
        drop(ctx);
        Context::builder().master("local-cluster[2,1]").build().unwrap_err()
        """,
    )
    assert "rdd: Stage" in output and "0/2" in output, output
    assert "a notebook runs tasks only on its own threads" in output, output


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        docs, examples = Path(work, "docs"), Path(work, "examples")
        shutil.copytree(CHECKOUT / "docs", docs)
        examples.mkdir()
        repl = Repl(sys.argv[1], examples)
        try:
            run_example(repl, docs)
            run_checks(repl)
        except BaseException:
            repl.kill()
            raise
        repl.process.communicate(timeout=PATIENCE)


if __name__ == "__main__":
    main()
