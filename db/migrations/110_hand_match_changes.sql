-- Orders that a person matched to a payment, or parted from one. Other cells read these, since such
-- an order may have retired there with another payment.
CREATE TABLE hand_match_changes (
    epoch bigint NOT NULL,  -- as on payments
    connection text NOT NULL,
    order_id text COLLATE "C" NOT NULL
);
