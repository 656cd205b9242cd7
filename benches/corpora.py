"""Writes the large synthetic corpora. Each function fills one folder."""

import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow
import pyarrow.parquet
from records import Dice, Record, Transcript, swarm_line, uuid, write
from tokenizers import Tokenizer, models, pre_tokenizers, trainers


def swarm(dice: Dice, tasks: int, keeps_outcomes: bool) -> list[list[Record]]:
    """A coordinator's lines and, unless it keeps their outcomes, each worker's."""
    session, epic = f"ses_{dice.name()}", dice.name()
    own, workers = [], []
    for second in range(tasks):
        task, files = dice.name(), [f"src/{dice.randrange(999)}.ts", "src/index.ts"]
        own.append(swarm_line(session, second, "worker_spawned", epic, bead_id=task, files=files, worker_model="large"))
        doer = session if keeps_outcomes else f"ses_{dice.name()}"
        outcome = swarm_line(doer, second, "subtask_success", task, bead_id=task, duration_ms=900, files_touched=files)
        if keeps_outcomes:
            own.append(outcome)
        else:
            workers.append([outcome])
        if dice.random() < 0.7:
            own.append(swarm_line(session, second, "review_completed", task, task_id=task, status="approved"))
        if keeps_outcomes and second % 12 == 0:
            own.append(swarm_line(session, second, "prompt_generated", epic, full_prompt=dice.text(6000)))
    return [own, *workers]


def short_sessions(count: int) -> Iterator[list[Record]]:
    dice = Dice()
    swarms = (swarm(dice, dice.choice([1, 2, 4, 8]), dice.random() < 0.4) for _ in itertools.count())
    return itertools.islice(itertools.chain.from_iterable(swarms), count)


def small(folder: Path) -> None:
    for lines in short_sessions(100_000):
        write(folder / f"{lines[0]['session_id']}.jsonl", lines)


def million(folder: Path) -> None:
    sessions = short_sessions(1_000_000)
    for number in range(1000):
        write(folder / f"{number}.jsonl", itertools.chain.from_iterable(itertools.islice(sessions, 1000)))


def heavy(folder: Path) -> None:
    dice, size = Dice(), 0
    while size < 1_100_000_000:
        [lines] = swarm(dice, dice.randint(100, 900), keeps_outcomes=True)
        size += write(folder / f"{lines[0]['session_id']}.jsonl", lines)


def joined(folder: Path, parts: Path) -> None:
    folder.mkdir()
    with (folder / "all.jsonl").open("wb") as whole:
        for path in sorted(parts.iterdir()):
            with path.open("rb") as part:
                shutil.copyfileobj(part, whole)


def transcripts(folder: Path) -> None:
    """As in real ones, most sessions and outputs are short, and most bytes are in the few that are long."""
    dice, size = Dice(), 0
    for number in itertools.count():
        transcript = Transcript(uuid(dice.getrandbits(40)), dice.text(300))
        for _ in range(dice.choice([2, 5, 10, 20, 100])):
            path, output = f"src/{dice.randrange(40)}.rs", dice.text(dice.choice([50, 200, 800, 3000, 12_000]))
            uses: list[tuple[str, Record]] = [
                ("Read", {"file_path": path}),
                ("Edit", {"file_path": path, "old_string": dice.text(200), "new_string": dice.text(300)}),
                ("Bash", {"command": dice.choice(["cargo test", "git status", f"rg total {path}"])}),
            ]
            transcript.use(*dice.choice(uses), output, remark=dice.text(200))
        size += transcript.save(folder / f"projects/-home-dev-shop{number % 50}")
        if size >= 10**9:
            return


def trials(folder: Path) -> None:
    """Ten Harbor jobs, each with five attempts at 1,000 tasks."""
    dice = Dice()
    for job in (f"job{number}" for number in range(10)):
        write(folder / job / "result.json", [{"id": job, "n_total_trials": 5000}])
        for task, attempt in itertools.product(range(1000), range(5)):
            name = f"t{task}__{attempt}"
            config = {"trial_name": name, "job_id": job, "task": {"path": f"tasks/t{task}"}}
            result = {
                **{"id": dice.name(), "trial_name": name, "task_name": f"t{task}", "config": config},
                "agent_info": {"name": "terminus-2", "model_info": {"name": "large"}},
                "agent_result": {"n_input_tokens": dice.randrange(90_000), "n_output_tokens": dice.randrange(9000)},
                "verifier_result": {"rewards": {"reward": float(dice.random() < task / 1000)}},
            }
            write(folder / job / name / "config.json", [config])
            write(folder / job / name / "result.json", [result])


def rollout(dice: Dice, number: int, turns: int, output_length: int) -> Record:
    messages: list[Record] = [{"role": "user", "content": dice.text(200)}]
    for turn in range(turns):
        command = "git log" if dice.random() < 0.01 else f"cat src/{dice.randrange(999)}.rs"
        call = {"id": f"call_{turn}", "function": {"name": "bash", "arguments": f'{{"command": "{command}"}}'}}
        messages.append({"role": "assistant", "content": dice.text(80), "tool_calls": [call]})
        messages.append({"role": "tool", "content": dice.text(output_length), "tool_call_id": call["id"]})
    messages.append({"role": "assistant", "content": dice.text(150)})
    reward = float(dice.random() < 0.5)
    return {"id": f"r{number}", "instance_id": f"t{number // 8}", "reward": reward, "messages": messages}


def rollouts(folder: Path, rows: int, most_turns: int, output_length: int) -> None:
    """Eight Parquet shards of scored attempts, eight at each task."""
    dice, size = Dice(), rows // 8
    folder.mkdir()
    for shard in range(8):
        numbers = range(shard * size, (shard + 1) * size)
        made = [rollout(dice, number, dice.randint(1, most_turns), output_length) for number in numbers]
        path = folder / f"train-{shard:05}-of-00008.parquet"
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(made), path, row_group_size=size // 10)


CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}\n<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}"
    "<|im_end|>\n{% endfor %}"
)


def tokenizer(folder: Path) -> None:
    """A byte-level BPE like those of real models, learnt from the text of the corpora."""
    learnt, dice = Tokenizer(models.BPE()), Dice()
    learnt.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet, special = pre_tokenizers.ByteLevel.alphabet(), ["<|im_start|>", "<|im_end|>"]
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    learnt.train_from_iterator((dice.text(2000) for _ in range(500)), trainer)
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": CHAT_TEMPLATE}
    write(folder / "tokenizer_config.json", [config])
    learnt.save(str(folder / "tokenizer.json"))
