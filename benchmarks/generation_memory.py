"""Peak memory of the default explainers, gradients included, on a long context.

python benchmarks/generation_memory.py cnndm/test.jsonl.gz
"""

import resource
import sys
import time

import xgame

MODEL, TOKENS, ANSWER = "HuggingFaceTB/SmolLM2-135M-Instruct", 4000, 128

task = xgame.load_classifier(f"generate:{MODEL}")
articles = xgame.read_data(sys.argv[1], text_column="article", query_column="none")
text = "\n".join(e.text for split in articles.splits.values() for e in split.documents[:20])
ids = task.tokenizer(text, verbose=False)["input_ids"]
context, answer = (task.tokenizer.decode(ids[:count]) for count in (TOKENS, ANSWER))
started = time.process_time()
names = "topk-grad,grad-norm,topk-attention,layer-grad,attention-knockout"
found = xgame.explain(task, context, names, query="What happened?", target=answer, unit="sentence")
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(f"{[e.explainer for e in found]}: {time.process_time() - started:.0f} CPU seconds")
print(f"Peak resident memory: {peak / 1e9:.2f} GB")
