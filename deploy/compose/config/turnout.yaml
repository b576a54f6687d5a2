# Every service reads this file, and reloads it when it changes.
workers:
  - url: http://engine-a:8000
  - url: http://engine-b:8000
workflows:
  review:
    roles:
      - { name: author, models: [demo], prompt: Draft an answer. }
      - { name: critic, models: [demo], prompt: Find the flaws., access_list: [author] }
    final: { model: demo }
