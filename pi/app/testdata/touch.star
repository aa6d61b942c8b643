main = graph("touch", entry = command("touch", ["touch", "made"]))
