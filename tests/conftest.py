import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from hypothesis import settings
from torchvision.models import resnet50

from support import SHARED, Project
from uvr_nmt.corpora import demo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"needs the public data in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def resnet_weights(tmp_path_factory):
    """Random weights, with batch norms that do something, so that tests need no network."""
    torch.manual_seed(0)
    network = resnet50()
    with torch.no_grad():
        for _ in range(3):
            network(torch.randn(4, 3, 64, 64))
        for name, parameter in network.named_parameters():
            if name.endswith("bn3.weight"):
                parameter.fill_(0.2)
    path = tmp_path_factory.mktemp("resnet") / "random.pth"
    torch.save(network.state_dict(), path)
    return path


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    demo.generate(folder, train_pairs=240, test_pairs=12, drawings=2)
    return folder


@pytest.fixture
def served(tmp_path):
    """A folder, and its address on a loopback server."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def project(tmp_path, scenes, resnet_weights):
    return Project(tmp_path, scenes, resnet_weights)


@pytest.fixture(scope="session")
def finished(tmp_path_factory, scenes, resnet_weights):
    """One whole run of text, vr and mmt, in a folder whose name a shell would split."""
    project = Project(tmp_path_factory.mktemp("run") / "mes données; $HOME", scenes, resnet_weights)
    project.config["experiments"].append({"corpus": "toy", "systems": ["text", "mmt"]})
    project.config["missing_images"] = "skip"
    for split in ("train", "test"):
        project.edit(f"{split}.images", lambda names: ["lost.png", *names[1:]])
    for split in ("dev", "test"):  # an empty line, and a sentence longer than a batch
        project.edit(f"{split}.en", lambda lines: [*lines[:2], "", "the child " * 300, *lines[4:]])
    project.edit("train.de", lambda lines: [*lines[:-2], "", "lang " * 251])
    project.result = project.run()
    assert project.result.returncode == 0, project.result.stdout
    return project


@pytest.fixture
def page():
    """A browser page, whose `problems` are its console messages and requests for other files."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.problems = []
        page.on("console", lambda message: page.problems.append(message.text))
        page.on("request", lambda r: r.is_navigation_request() or page.problems.append(r.url))
        yield page
