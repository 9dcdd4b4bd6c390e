# RoBERTa (Liu et al. 2019): BERT's network, with other positions, another tokeniser and another
# head.

roberta_family <- function(files, config) {
  has_head <- has_text_head(config, "Roberta")
  encoder <- bert_encoder(config, "roberta", "RobertaTokenizer", pad = 1)
  encoder$skips_pad <- TRUE
  dropout <- config_number(config, "classifier_dropout", encoder$dropout$hidden, max = 1)
  text_model(files, config, encoder, if (has_head) {
    list(
      hidden = "classifier.dense", activation = "tanh", output = "classifier.out_proj",
      before = dropout, after = dropout
    )
  })
}
