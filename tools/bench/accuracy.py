"""The boosted trees of accuracy.R, with their default settings, on one thread.

Usage: accuracy.py catboost|xgboost TASK.json RESULT.json
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import catboost
import pandas as pd
import xgboost


def make_model(method: str, is_classifier: bool, factors: list[str]) -> Any:  # noqa: ANN401
    if method == "catboost":
        kind = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
        return kind(cat_features=factors, thread_count=1, verbose=False, allow_writing_files=False)
    kind = xgboost.XGBClassifier if is_classifier else xgboost.XGBRegressor
    return kind(enable_categorical=True, n_jobs=1)


def main(method: str, task_file: str, result_file: str) -> None:
    task = json.loads(Path(task_file).read_text())
    factors = task["factors"]
    types = {name: "category" if name in factors else "float64" for name in task["x"]}
    x = pd.DataFrame(task["x"]).astype(types)
    y = pd.Series(task["y"])
    results = []
    for test in task["folds"]:
        model = make_model(method, task["is_classifier"], factors)
        began = time.process_time()
        model.fit(x.drop(index=test), y.drop(index=test))
        predict = model.predict_proba if task["is_classifier"] else model.predict
        predictions = predict(x.loc[test])
        seconds = time.process_time() - began
        results.append({"predictions": predictions.tolist(), "seconds": seconds})
    Path(result_file).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
