"""A tour of whyflow: a run is killed during a payment, recovered, fixed, and a change is backtested.

    python examples/demo.py [FOLDER]

Every command that it shows really runs, against billing_api.py on a free local port. The workflow and
whyflow's home are kept in FOLDER, which is emptied first if an earlier demo made it.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import billing_api

WORKFLOW = Path(__file__).parent / "demo/refund.yaml"
WHYFLOW = Path(sys.executable).with_name("whyflow")
MARK = ".made-by-the-demo"


def tour(demo):
    demo.heading("1. A run is killed during a write")
    demo.say("refund.yaml fetches an invoice, pays it back and writes a receipt.")
    demo.kill_during_payment("run refund.yaml")
    demo.say("The API took the payment, and whyflow got SIGKILL before the answer came.")

    demo.heading("2. The doubt is settled")
    demo.say("whyflow can't know whether the money left, so it doesn't send it again. It asks.")
    demo.whyflow("resume last", exits=3)
    demo.show_refunds()
    demo.say("So the payment arrived. We say so, and the run goes on.")
    demo.whyflow("resolve last --done", exits=1)

    demo.heading("3. The failure is explained and fixed")
    demo.say("The run went on as far as a typo. Its card names the line, the cause and the fix.")
    demo.edit("custmer", "customer")
    demo.whyflow("retry last --version latest")
    demo.show_refunds()

    demo.heading("4. A change is backtested")
    demo.say("One more refund goes out. Then we lower the amount that needs an approval.")
    demo.whyflow("run refund.yaml -i invoice=INV-4")
    demo.edit("amount > 1000", "amount > 500")
    demo.say("A backtest plays the recorded runs through the new file, and sends nothing.")
    demo.whyflow("backtest refund.yaml --last 2", exits=1)
    demo.show_refunds()

    demo.heading("Look around")
    demo.say("The runs are still there. Ask why a step was skipped, or open them in the inspector:")
    home, program = (shlex.quote(os.path.relpath(each)) for each in (demo.home, WHYFLOW))
    print(f"\n  WHYFLOW_HOME={home} {program} why last review\n  WHYFLOW_HOME={home} {program} serve")


class SlowToAnswer(billing_api.Handler):
    """The billing API, which holds back its answer to a payment until `server.may_answer` is set."""

    def write(self, url):
        answer = super().write(url)
        self.server.paid.set()
        self.server.may_answer.wait()
        return answer

    def log_message(self, *_):
        pass


def start_api():
    api = billing_api.make_server(0)
    api.RequestHandlerClass = SlowToAnswer
    api.paid, api.may_answer = threading.Event(), threading.Event()
    api.handle_error = lambda *_: None  # The answer to the killed process has nowhere to go.
    threading.Thread(target=api.serve_forever, daemon=True).start()
    return api


class Demo:
    """Types the commands of the tour, and stops if one ends otherwise than the tour says."""

    def __init__(self, folder, api):
        self.api, self.home, self.file = api, folder / "home", folder / "refund.yaml"
        self.file.write_text(WORKFLOW.read_text().replace(":8700", f":{api.server_port}"))
        # The user's own settings could lead the commands to a real database, server or proxy.
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("WHYFLOW_") and not name.lower().endswith("_proxy")
        }
        env |= {"WHYFLOW_HOME": str(self.home), "BILLING_TOKEN": billing_api.TOKEN}
        self.options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL}

    def heading(self, text):
        print(f"\n{styled(f'── {text} '.ljust(self.width(), '─'), '1;36')}")

    def say(self, text):
        print(f"\n{styled(textwrap.fill(text, self.width()), '36')}")

    def width(self):
        return min(shutil.get_terminal_size().columns, 100)

    def prompt(self, line):
        print(f"\n{styled(f'$ {line}', '1')}", flush=True)

    def whyflow(self, line, exits=0):
        self.prompt(f"whyflow {line}")
        code = subprocess.run([WHYFLOW, *line.split()], check=False, **self.options).returncode
        if code != exits:
            sys.exit(f"The demo stops: that command should have exited with {exits}, not {code}.")

    def kill_during_payment(self, line):
        self.prompt(f"whyflow {line}")
        # Through a pipe, since a live view that is killed would leave the terminal without its cursor.
        with subprocess.Popen(
            [WHYFLOW, *line.split()], stderr=subprocess.PIPE, text=True, **self.options
        ) as run:
            for progress in run.stderr:
                print(progress, end="", flush=True)
                if "pay started" in progress:
                    break
            while not self.api.paid.wait(0.1):
                if run.poll() is not None:
                    sys.exit(f"{run.stderr.read()}The demo stops: the run ended before it paid.")
            run.send_signal(signal.SIGKILL)
        self.prompt(f"kill -9 {run.pid}")
        self.api.may_answer.set()

    def edit(self, old, new):
        text = self.file.read_text()
        [line] = [each.strip() for each in text.splitlines() if old in each]
        self.file.write_text(text.replace(old, new))
        print(f"\n{styled('Edit refund.yaml:', '1')}")
        print(styled(f"- {line}", "31"), styled(f"+ {line.replace(old, new)}", "32"), sep="\n")

    def show_refunds(self):
        paid = [f"{each['amount']} EUR for {each['invoice']}" for each in self.api.records["/refunds"]]
        self.say(f"The API's books show {len(paid)} refund{'s' * (len(paid) != 1)}: {', '.join(paid)}.")


def styled(text, style):
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain else f"\033[{style}m{text}\033[0m"


def fresh(folder):
    if (folder / MARK).exists():
        shutil.rmtree(folder)
    elif folder.exists():
        sys.exit(f"{folder} exists, and the demo didn't make it. Name a new folder.")
    folder.mkdir(parents=True)
    (folder / MARK).touch()
    return folder


if __name__ == "__main__":
    tour(Demo(fresh(Path(sys.argv[1] if sys.argv[1:] else ".demo").resolve()), start_api()))
