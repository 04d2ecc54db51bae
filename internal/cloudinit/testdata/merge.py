"""Prints what cloud-init's part handlers make of the user data on stdin, writing only below the cwd."""
import base64
import json
import os
import sys

import yaml
from cloudinit import handlers, helpers, user_data
from cloudinit.handlers import cloud_config, jinja_template, shell_script


class Instance:
    def get_instance_id(self) -> str:
        return "test"


paths = helpers.Paths({"cloud_dir": os.getcwd(), "run_dir": os.getcwd()}, Instance())
with open(paths.get_runpath("instance_data_sensitive"), "w") as facts:
    json.dump({"v1": {"region": "east"}}, facts)

config, scripts = cloud_config.CloudConfigPartHandler(paths), shell_script.ShellScriptPartHandler(paths)
known = helpers.ContentHandlers()
templates = jinja_template.JinjaTemplatePartHandler(paths, sub_handlers=[config, scripts])
for handler in config, scripts, templates:
    known.register(handler)

message = user_data.UserDataProcessor(paths).process(sys.stdin.buffer.read())
handlers.call_begin(config, None, "once-per-instance")
walk = {"handlers": known, "data": None, "frequency": "once-per-instance", "excluded": []}
handlers.walk(message, handlers.walker_callback, walk)
handlers.call_end(config, None, "once-per-instance")

with open(config.cloud_fn, encoding="utf-8") as text:
    merged = yaml.safe_load(text)
files = []
for item in merged["write_files"]:
    content = base64.b64decode(item["content"]) if item.get("encoding") == "b64" else item["content"].encode()
    files.append(item["path"] + " " + content.hex())
json.dump({
    "HostName": merged["hostname"], "Commands": merged.get("runcmd"),
    "Keys": merged["ssh_authorized_keys"], "Files": files,
    # The module runcmd writes a script of that name, and all run in the order of their names.
    "Scripts": sorted(os.listdir(scripts.script_dir) + (["runcmd"] if "runcmd" in merged else [])),
}, sys.stdout)
