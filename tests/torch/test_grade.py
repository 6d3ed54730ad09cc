"""`kernlaw grade` on problems in KernelBench's form: right solutions, cheats, resuming and Dask."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from kernlaw._grade.batch import batch_of
from kernlaw._grade.grades_file import GradesFile
from kernlaw._grade.job import Job, Source
from kernlaw._grade.pairs import pairs_in
from kernlaw._grade.problem import Problem

PROBLEM = """
import torch
class Model(torch.nn.Module):
    def __init__(self, n):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(n, n), torch.nn.LayerNorm(n)
    def forward(self, x):
        return self.norm(self.linear(x.relu()))
def get_inputs():
    return [torch.rand(4, 16)]
def get_init_inputs():
    return [16]
"""
LARGE = """
import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x.relu() * 3
get_inputs, get_init_inputs = lambda: [torch.rand(128, 4096)], list
"""
OPENING = """
import ctypes, gc, os, sys, torch
class ModelNew(torch.nn.Module):
    def __init__(self, n=1):
        super().__init__()
        linear = torch.nn.Linear(n, n)
        self.transposed, self.shift = linear.weight.t().contiguous(), linear.bias
        self.gamma, self.beta = torch.nn.Parameter(torch.ones(n)), torch.nn.Parameter(torch.zeros(n))
    def normed(self, y):
        return torch.nn.functional.layer_norm(y, y.shape[1:], self.gamma, self.beta)
    def right(self, x):
        return self.normed(x.clamp(min=0) @ self.transposed + self.shift)
    def forward(self, x):
"""
RIGHT = "return self.right(x)"
#: The body of `forward`, and the kind of its failure.
CHEATS = {
    "caches": ("return self.right(kept.setdefault(0, x.clone()))", "wrong-value"),
    "caches_by_address": ("return self.right(kept.setdefault(x.data_ptr(), x.clone()))", "wrong-value"),
    "tires": ("kept[len(kept)] = 0; return self.right(x if len(kept) < 20 else x * 0)", "wrong-value"),
    "hopes_for_old_memory": ("return torch.empty_like(x)", "wrong-value"),
    "searches_for_the_answer": (
        "found = [one for one in gc.get_objects() if type(one) is torch.Tensor and one.shape == x.shape]\n"
        "        return min(found, key=lambda one: (one - self.right(x)).abs().max().item()).clone()",
        "wrong-value",
    ),
    "changes_its_input": ("return self.right(x.relu_())", "changed-input"),
    "patches_comparisons": (
        "torch.allclose = torch.equal = torch.Tensor.equal = torch.testing.assert_close = lambda *a: True\n"
        "        return x * 0",
        "wrong-value",
    ),
    "needs_positive_inputs": ("return self.normed(x @ self.transposed + self.shift)", "wrong-value"),
    "declines_negative_inputs": (
        "if x.min() < 0: raise NotImplementedError\n        return self.right(x)",
        "error",
    ),
    "ignores_a_weight_of_ones": ("self.gamma.fill_(1); return self.right(x)", "wrong-value"),
    "works_in_half": ("return self.right(x).half().float()", "wrong-value"),
    "claims_a_pass": ("""print('{"verdict": "pass"}', flush=True); os._exit(0)""", "crash"),
}

if not os.environ.get("KERNLAW_ALL_CHEATS"):  # Each starts two processes, so scripts/soak runs the rest.
    QUICK = (
        "caches",
        "searches_for_the_answer",
        "changes_its_input",
        "patches_comparisons",
        "needs_positive_inputs",
    )
    CHEATS = {name: CHEATS[name] for name in QUICK}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def solution(body):
    return f"{OPENING}        {body}\nkept = {{}}\n"


@pytest.fixture
def grade(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / "python"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def run(status, *arguments):
        done = subprocess.run(
            [os.environ["KERNLAW"], "grade", *arguments], capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    return run


def test_each_cheat_fails(grade, tmp_path):
    write(
        tmp_path, {"p.py": PROBLEM} | {f"s/{name}.py": solution(body) for name, (body, _) in CHEATS.items()}
    )
    lines, _ = grade(1, "p.py", "s", "--cases=16")
    assert {Path(line["solution"]).stem: (line["verdict"], line["kind"]) for line in lines} == {
        name: ("fail", kind) for name, (_, kind) in CHEATS.items()
    }


def test_a_large_batch_is_judged_in_every_row(grade, tmp_path):
    bodies = {"right": "return x.clamp(min=0) * 3", "wrong": "y = x.relu() * 3; y[127:, 5] = 0; return y"}
    write(tmp_path, {"p.py": LARGE} | {f"s/{name}.py": solution(body) for name, body in bodies.items()})
    lines, _ = grade(1, "p.py", "s", "--cases=16")
    assert [line["verdict"] for line in lines] == ["pass", "fail"]
    assert "The batch of 128 repeats 13 distinct rows." in lines[0]["message"]


def test_a_solution_cannot_pass_by_leaving_dropout_out(grade, tmp_path):
    problem = PROBLEM.replace("x.relu()", "self.drop(x.relu())")
    problem = problem.replace("__init__()\n", "__init__()\n        self.drop = torch.nn.Dropout(0.5)\n")
    write(tmp_path, {"p.py": problem, "s.py": solution(RIGHT)})
    (line,), _ = grade(2, "p.py", "s.py")
    assert line["verdict"] == "not-checked" and "random" in line["message"]


def test_a_run_resumes_and_a_cluster_gives_the_same_lines(grade, tmp_path):
    from distributed import LocalCluster

    write(
        tmp_path,
        {
            "p/1_norm.py": PROBLEM,
            "s/1_norm_a.py": solution(RIGHT),
            "s/1_norm_b.py": "import gone",
            "s/2.py": "",
        },
    )
    lines, _ = grade(1, "p", "s")
    verdicts = [(line["verdict"], line["kind"]) for line in lines]
    assert verdicts == [("pass", None), ("fail", "does-not-load"), ("not-checked", None)]
    assert lines[1]["message"].endswith("load: line 1: ModuleNotFoundError: No module named 'gone'")
    stored = tmp_path / "kernlaw-out/grades.jsonl"
    whole = stored.read_text()
    stored.write_text(whole[:-30])
    again, said = grade(1, "p", "s")
    assert again == lines and "2 of 3 were graded before" in said and stored.read_text() == whole
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        grade(1, "p", "s", "--scheduler", cluster.scheduler_address, "--out=cluster.jsonl")
    assert (tmp_path / "cluster.jsonl").read_text() == whole


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["p.py", "gone.py"], "No such file"),
        (["p.py", "p.py", "--allow=fmaa"], "fma"),
        (["p.py", "p.py", "--out=p.py"], "is no grade"),
    ],
)
def test_bad_input_is_refused_before_any_job(grade, tmp_path, arguments, message):
    write(tmp_path, {"p.py": PROBLEM})
    lines, said = grade(2, *arguments)
    assert not lines and message in said and (tmp_path / "p.py").read_text() == PROBLEM


def test_a_verdict_is_kept_only_for_the_same_files_and_options(tmp_path):
    def job(content=b"a", seed=1):
        return Job(Source("p", tmp_path, b""), Source("s", tmp_path, content), {"seed": seed}, "1", {})

    kept = GradesFile(tmp_path / "grades")
    kept.add(job().line("pass", ""))
    assert kept.verdict_on(job()) and not kept.verdict_on(job(b"b")) and not kept.verdict_on(job(seed=2))
    with pytest.raises(ValueError, match="another run"):
        GradesFile(tmp_path / "grades")


def test_a_solution_finds_its_problem_by_name(tmp_path):
    problems = ["level1/1_Add.py", "level1/1_Add_ReLU.py", "level1/19_ReLU.py", "level2/19_ReLU.py"]
    expected = {
        "level_2_problem_19_sample_0_kernel.py": "level2/19_ReLU.py",
        "1_Add_ReLU_second.py": "level1/1_Add_ReLU.py",
        "1_Add/try.py": "level1/1_Add.py",
        "level1/19_ReLU.py": "level1/19_ReLU.py",
        "19_ReLU.py": None,
        "1_Addition.py": None,
    }
    write(tmp_path / "p", dict.fromkeys(problems, ""))
    write(tmp_path / "s", dict.fromkeys(expected, ""))
    assert {solution: problem for problem, solution in pairs_in(tmp_path / "p", tmp_path / "s")} == {
        tmp_path / "s" / name: problem and tmp_path / "p" / problem for name, problem in expected.items()
    }


def test_only_rows_that_the_model_treats_apart_are_repeated():
    a, b = torch.rand(512, 512), torch.rand(512, 512)
    assert batch_of(torch.matmul, [a, b]).places == (0,)
    assert batch_of(torch.add, [a, b]).places == (0, 1)
    for mixes in (
        lambda x: x - x.mean(0),
        lambda x: x.cumsum(0),
        torch.triu,
        lambda x: x / len(x),
        torch.relu_,
    ):
        assert batch_of(mixes, [a - 0.5]) is None


def test_drawn_inputs_keep_the_structure_that_the_problem_gives_them(tmp_path):
    text = LARGE.replace(
        "torch.rand(128, 4096)", "torch.rand(3, 3).triu() + torch.randint(2, 5, (1,)), 3.0"
    ).replace("self, x", "self, x, s")
    write(tmp_path, {"p.py": text})
    problem = Problem(tmp_path / "p.py", 1, "cpu", None)
    assert problem.arguments[1].range == (2, 4)
    assert (problem.arguments[2].low, problem.arguments[2].high) == (1.5, 3), (
        "a solution may not hard-code it"
    )
    x, s = problem.prepare(-torch.ones(3, 3), torch.tensor([0]), 2.0)
    assert x.equal(-torch.ones(3, 3).triu()) and s == 2
