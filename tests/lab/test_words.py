"""The page speaks as teachers of the subject do, in both languages."""

import html
import re
import shlex

import pytest

from foldwise.cli import main

WORDS = {
    "en": (
        "L1 regularisation|L2 regularisation|overfitting|underfitting|average hypothesis|target function|"
        "data set|constraint region|TP|FP|FN|TN|LOOCV|ensemble|Occam's razor|ROC curve|AUC|F-measure",
        "penalty|budget|truth|held-out|New sample",
    ),
    "ko": (
        "L1 정규화 (Lasso)|L2 정규화 (Ridge)|오버피팅|언더피팅|Bias (편향)|Variance (분산)|데이터셋|샘플|"
        "가설|average hypothesis (평균 가설)|target function|제약 영역|정규분포 prior|라플라스 분포 prior|"
        "학습 데이터|검증용 fold|테스트셋|교차 검증|LOOCV|복잡도|일반화|오컴의 면도날|이상치|앙상블|"
        "F-measure|ROC curve|정밀도(precision)|재현율(recall)",
        "페널티|표본|개별 적합|참값|예산|행 수|검증 데이터|X 표시",
    ),
}


def text_of(markup):
    return html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", markup))


@pytest.fixture(scope="module", params=WORDS)
def written(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    assert not main(
        ["lab", "--degree", "2", "--draws", "2", "--language", request.param, "--out", str(folder)]
    )
    return request.param, (folder / "lab.html").read_text("utf-8")


def figure(page, name):
    return text_of(re.search(rf'(?s)<figure id="chart-{name}">.*?</figure>', page)[0])


def test_the_subjects_own_words(written):
    language, page = written
    (wanted, unwanted), text = (each.split("|") for each in WORDS[language]), text_of(page)
    assert [word for word in wanted if word.lower() not in text.lower()] == []
    assert [word for word in unwanted if word in text] == []
    assert not re.search(r"(?<!Variance \()분산", text)


def test_captions_name_what_is_drawn(written):
    language, page = written
    assert "+ " in figure(page, "two-points-dartboard") and "+ " in figure(page, "geometry-contact")
    assert {"en": "Test error", "ko": "테스트 오차"}[language] in figure(page, "complexity-errors")
    assert not re.search("held|valid|검증", figure(page, "complexity-errors"))


def test_the_printed_command_repeats_the_experiment_in_its_language(written, tmp_path):
    def section(page):
        return re.search(r'(?s)<section id="cv-lambda">.*?</section>', page)[0]

    command = re.search(r"foldwise (lab cv-lambda.*)", text_of(section(written[1])))[1]
    assert not main([*shlex.split(command), "--out", str(tmp_path)])
    assert section((tmp_path / "lab.html").read_text("utf-8")) == section(written[1])
